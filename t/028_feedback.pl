# A device plan that turns out slower than the stock plan gives way to it, and is then avoided.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use Test::More;

my $node = new_server(
	'feedback', q{
	gpuext.mode = auto
	gpuext.device = cpu
	gpuext.compile = off
	gpuext.feedback = on
	max_parallel_workers_per_gather = 0}
);
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION gpuext;
	CREATE TABLE sales AS SELECT i % 20 AS kind, i AS price FROM generate_series(1, 200000) i;
	VACUUM ANALYZE sales;
	SELECT gpuext_prewarm('sales')}
);

# A plan's history goes by its constants.
sub totals { return "SELECT kind, sum(price) FROM sales WHERE price > $_[0] GROUP BY 1" }

# What ran, for each EXPLAIN in a script.
sub outcomes
{
	my ($script) = @_;

	return join '; ',
	  map { /Fallback: (.*)/ ? $1 : /Gpu/ ? 'device' : 'stock' }
	  $node->safe_psql('postgres', $script) =~ /(.*?)Execution Time/gs;
}

my $explain = 'EXPLAIN (ANALYZE, TIMING OFF)';
my $slowed = "SET gpuext.test_open_delay = '2s'; $explain @{[ totals(1) ]}; RESET gpuext.test_open_delay;";

is(
	outcomes($slowed . "$explain @{[ totals(1) ]};" x 2),
	'device; the stock plan is being timed; stock',
	'a plan that finishes late is compared with the stock plan, and loses'
);
like(
	$node->safe_psql('postgres', "SELECT reason FROM gpuext_why('@{[ totals(1) ]}')"),
	qr/slower than the stock plan/,
	'gpuext_why says so to another session'
);
is(outcomes("$explain @{[ totals(2) ]}"), 'device', 'other constants still get the device');
is(outcomes("SET gpuext.feedback = off; $explain @{[ totals(1) ]}"), 'device', 'as do these, without feedback');

# The time limit is too short for the stock plan.
my (undef, undef, $cancelled) = $node->psql(
	'postgres', qq{
	PREPARE cut_short AS @{[ totals(4) ]};
	SET gpuext.test_open_delay = '2s'; $explain EXECUTE cut_short; RESET gpuext.test_open_delay;
	SET statement_timeout = 5; EXECUTE cut_short}
);
like($cancelled, qr/statement timeout/, 'a stock plan that is being timed may be cancelled');
is(outcomes("$explain @{[ totals(4) ]}"), 'device', 'and then the next run has the device again');

# PostgreSQL expects its index to give a third of the rows, or a tenth.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE events AS SELECT i AS id, i % 20 AS kind FROM generate_series(1, 500000) i;
	ALTER TABLE events ADD PRIMARY KEY (id);
	CREATE TABLE kinds AS SELECT i AS kind FROM generate_series(0, 19) i;
	CREATE TABLE watermark AS SELECT 499990 AS id;
	VACUUM ANALYZE events, kinds, watermark;
	SELECT gpuext_prewarm('events')}
);
for my $query (
	'SELECT kind, count(*) FROM events e, watermark w WHERE e.id > w.id GROUP BY 1',
	'SELECT kind, count(*), sum(id) FROM events WHERE id > (SELECT id FROM watermark) GROUP BY 1',
	'SELECT id FROM events JOIN kinds USING (kind) ORDER BY id DESC LIMIT (SELECT 10)'
  )
{
	like(
		outcomes("$explain $query;" x 6),
		qr/^(device; )+the stock plan is being timed/,
		'a plan is also compared if an index may have found few rows'
	);
}
is(
	outcomes(
		"$explain SELECT * FROM (SELECT kind, row_number() OVER (ORDER BY id DESC) r FROM events) e WHERE r <= 20 ORDER BY r"
	),
	'stock',
	'a window that stops its index scan early is known to be quick'
);

# The plans are made while the service still answers.  Those runs have timers, so a slow one starts no comparison.
my $pid = service_pid($node);
my $stop = "kill -STOP $pid; while grep -L stopped /proc/$pid/task/*/status | grep -q .; do :; done";
my $ordered = totals(3) . ' ORDER BY 1';
my $output = $node->safe_psql(
	'postgres', qq{
	PREPARE shown AS @{[ totals(3) ]};
	PREPARE answered AS $ordered;
	EXPLAIN ANALYZE EXECUTE shown;
	EXPLAIN ANALYZE EXECUTE answered;
	\\! $stop
	$explain EXECUTE shown;
	\\! kill -CONT $pid
	EXPLAIN ANALYZE EXECUTE answered;
	\\! $stop
	\\echo ROWS
	EXECUTE answered;
	\\! kill -CONT $pid}
);

like(
	$output,
	qr/Fallback: it has taken longer than the stock plan/,
	'a plan that has no row in time gives way, and does not wait for another service'
);
is($output =~ s/.*ROWS\n//sr, $node->safe_psql('postgres', "SET gpuext.mode = off; $ordered"), "with stock's answer");
is(outcomes("$explain @{[ totals(3) ]}"), 'stock', 'and it is avoided from then on');

done_testing();
