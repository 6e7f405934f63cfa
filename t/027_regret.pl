# On random indexed schemas, auto gives stock's answers and never does much more work.  Work is counted in rows.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use JSON::PP;
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;

my @seeds = (1 .. 4);
my ($most_rows, $queries) = (60_000, 50);

# auto may do so many times stock's work, and so many rows more, which take about a millisecond.
my ($factor, $slack) = (3, 5000);

# What a row on a device counts, beside one in a node of PostgreSQL's.
my $device_weight = 0.05;

# The plans are the same on every machine: the device and its threads are fixed, and ANALYZE reads all rows.
my $node = new_server(
	'regret', qq{
	gpuext.mode = off
	gpuext.device = cpu
	gpuext.cpu_threads = 2
	gpuext.compile = off
	max_parallel_workers_per_gather = 0
	default_statistics_target = @{[ $most_rows / 300 ]}}
);
$node->safe_psql('postgres', 'CREATE EXTENSION gpuext; CREATE EXTENSION fuzzystrmatch');

# Of an analyzed node and those below it.  PostgreSQL's counts are for one loop, and gpuext's for all.
sub work
{
	my ($plan, $is_below_device) = @_;
	my $total = sub {
		sum0 map { $plan->{$_} // 0 } @_;
	};
	my $is_device = ($plan->{'Custom Plan Provider'} // '') =~ /^Gpu/;
	my $loops = $plan->{'Actual Loops'};
	my $made = $loops * $plan->{'Actual Rows'};
	my $below = sum0 map { work($_, $is_device) } @{ $plan->{Plans} // [] };

	return $below + $loops + $made + $loops * $total->(grep { /^Rows Removed/ } keys %$plan) if !$is_device;
	return $below + $total->('Rows Left to Core', 'Rows Streamed') + ($is_below_device ? 0 : $made) +
	  $device_weight * ($made + $total->('Rows Cached', 'Candidate Pairs'));
}

# The first run gives the answer, and caches what the query computes from the columns.
sub run_in
{
	my ($mode, $query) = @_;
	my $output = $node->safe_psql('postgres',
		"SET gpuext.mode = $mode; $query\n\\echo PLAN\nEXPLAIN (ANALYZE, TIMING OFF, COSTS OFF, FORMAT JSON) $query");
	my ($rows, $json) = split /^PLAN\n/m, $output;

	return { rows => join("\n", sort split /\n/, $rows), work => work(decode_json($json)->[0]{Plan}), plan => $json };
}

my $offloaded = 0;
for my $seed (@seeds)
{
	my ($script) =
	  run_command([ 'python3', '-B', "$FindBin::RealBin/regret/generator.py", $seed, $most_rows, $queries ]);
	my ($schema, @cases) = split /^-- \w+\n/m, $script;
	my (@wrong, @costly);

	is(scalar @cases, $queries, "schema $seed has its queries");
	$node->safe_psql('postgres', "SET gpuext.mode = auto; $schema");
	for my $query (@cases)
	{
		my ($stock, $auto) = map { run_in($_, $query) } qw(off auto);

		$offloaded++ if $auto->{plan} =~ /"Custom Plan Provider": "Gpu/;
		push @wrong, $query if $auto->{rows} ne $stock->{rows};
		push @costly, sprintf('%d rows for %d: %s', $auto->{work}, $stock->{work}, $query)
		  if $auto->{work} > $stock->{work} * $factor + $slack;
	}
	is(join('', @wrong), '', "schema $seed: auto gives stock's answers");
	is(join('', @costly), '', "schema $seed: auto does at most $factor times stock's work");
}
cmp_ok($offloaded, '>=', @seeds * $queries / 4, 'a quarter of the queries are offloaded');
note "$offloaded are";

done_testing();
