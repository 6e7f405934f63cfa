# A cancel ends a query and its device's work at once, and leaves nothing behind.
#
# GPUEXT_CANCELS is the number of queries that are cancelled at random.  GPUEXT_CANCEL_ROWS makes the table of the timed
# ones larger, and holds each of them to the limit, where otherwise the quickest counts, as the machine may be busy.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $cancels = $ENV{GPUEXT_CANCELS} // 400;
my $rows = $ENV{GPUEXT_CANCEL_ROWS} // (($ENV{GPUEXT_DEVICE} // '') eq 'cuda' ? 3_000_000 : 400_000);
my $tries = $ENV{GPUEXT_CANCEL_ROWS} ? 6 : 2;

# Otherwise a backend's malloc keeps some megabytes that are free, more or fewer with each query.  The service sets its own.
local $ENV{MALLOC_TRIM_THRESHOLD_} = 0;
my $node = new_server('cancel', 'gpuext.gpu_idle_time = 0');

sub ask { return $node->safe_psql('postgres', $_[0]) }

load_words($node, $rows);
ask(
	q{
	CREATE TABLE few AS SELECT * FROM words LIMIT 20000;
	CREATE UNLOGGED TABLE loose AS TABLE few;
	CREATE TABLE titles AS SELECT id, left(repeat(md5(word), 8), 200 + id % 50) AS title FROM few;
	CREATE EXTENSION pg_trgm;
	CREATE TABLE essays AS SELECT id, word || (SELECT string_agg(word, ' ') FROM few WHERE id <= 600) AS essay FROM few LIMIT 3000;
	VACUUM (FREEZE, ANALYZE) few, loose, titles, essays}
);

# Each query is stopped at various points of its run.  A time is from the timeout until the service has no work.
my %queries = (
	'a sort' => 'SELECT id FROM words ORDER BY word, id OFFSET 1000000000',
	'a sort in a collation' => 'SELECT id FROM words ORDER BY word COLLATE ranked OFFSET 1000000000',
	'a join' => 'SELECT a.id FROM words a JOIN words b ON left(a.word, 4) = left(b.word, 4) OFFSET 1000000000',
	'many groups' => 'SELECT word, count(DISTINCT id) FROM words GROUP BY 1 OFFSET 1000000000',
	'windows' =>
	  'SELECT max(word) OVER w, stddev(id / 7::float8) OVER w FROM words WINDOW w AS (ORDER BY id RANGE 9999 PRECEDING) OFFSET 1000000000',
	'a cube' => 'SELECT count(*) FROM words GROUP BY CUBE (word, id % 9, id % 7) OFFSET 1000000000',
	'ordered aggregates' =>
	  "SELECT mode() WITHIN GROUP (ORDER BY word), string_agg(word, ',' ORDER BY word), corr(id, id % 9) FROM words GROUP BY id / 99 OFFSET 1000000000",
	'an exploding join' =>
	  'SELECT count(*) FROM words a JOIN words b ON left(a.word, 0) = left(b.word, 0) AND a.id + b.id < 0',
	'a search' => "SELECT sum(damerau_levenshtein(word, repeat('c4ca', 60))) FROM words",
	'a fuzzy join' => 'SELECT count(*) FROM words a JOIN words b ON a.id < b.id AND levenshtein(a.word, b.word) <= 4',
	'one by segments' =>
	  'SELECT count(*) FROM words a JOIN words b ON a.id < b.id AND levenshtein(a.word, b.word) <= 2',
	'one of long strings' => 'SELECT count(*) FROM titles a JOIN titles b ON levenshtein(a.title, b.title) <= 150',
	'one of every pair' => 'SELECT sum(damerau_levenshtein(a.title, b.title)) FROM titles a, titles b',
	'one by trigrams' => 'SELECT count(*) FROM words a JOIN words b ON a.id < b.id AND a.word % b.word',
	'one of long texts that are alike' => 'SELECT count(*) FROM essays a JOIN essays b ON a.essay % b.essay',
	'one by their words' => 'SELECT count(*) FROM essays a JOIN essays b ON a.essay <% b.essay',
	'best matches' => 'SELECT a.id, max(jaro_winkler_similarity(a.title, b.title)) FROM titles a, titles b GROUP BY 1'
);
ask("CREATE COLLATION ranked (locale = 'C.UTF-8')");

# Returns whether it was stopped, how many milliseconds late, and whether it had reached a device.
sub stop_after
{
	my ($query, $timeout, $cold) = @_;
	my (undef, $output, $messages) = $node->psql(
		'postgres', qq{
		@{[ $cold ? "SELECT gpuext_evict('words'), gpuext_evict('titles'), gpuext_evict('essays') \\g /dev/null" : '' ]}
		SELECT sum(scans + pipelines) AS runs FROM gpuext_stat() \\gset
		SET statement_timeout = $timeout;
		SELECT clock_timestamp() + interval '$timeout ms' AS due \\gset
		$query \\g /dev/null
		RESET statement_timeout;
		DO 'BEGIN WHILE sum(in_progress) > 0 FROM gpuext_health() LOOP PERFORM pg_sleep(0.001); END LOOP; END';
		SELECT round(1000 * extract(epoch FROM clock_timestamp() - :'due')), sum(scans + pipelines) > :runs FROM gpuext_stat()},
		on_error_stop => 0
	);

	die $messages if $messages =~ /WARNING/;
	return ($messages =~ /statement timeout/ ? 1 : 0, split /\|/, $output);
}

for my $name (sort keys %queries)
{
	my ($span, @late) = $ENV{GPUEXT_CANCEL_ROWS} ? 1500 : 100;

	# A query that ends by itself gets less time, and one that has not got to a device more.
	for (my $try = 0; @late < $tries && $try < 30; $try++)
	{
		my ($stopped, $late, $reached) =
		  stop_after($queries{$name}, 10 * $slowness + int($span * (@late + 1) / $tries), @late % 2);

		if (!$stopped) { $span /= 2 }
		elsif ($reached ne 't') { $span = 1.5 * $span + 10 }
		else { push @late, $late }
	}
	@late = sort { $a <=> $b } @late;
	note "$name: @late ms";
	ok(@late && $late[ $ENV{GPUEXT_CANCEL_ROWS} ? -1 : 0 ] < 200 * $slowness, "$name ends within 200 ms")
	  or diag "@late";
}

# One session, whose timeouts come while it plans, loads, waits for the device or makes rows.
my @short = (
	"SELECT id FROM @ WHERE levenshtein(word, 'c4ca4238') <= 6",
	"SELECT id FROM @ ORDER BY levenshtein(word, 'c4ca4238'), id LIMIT 10",
	'SELECT a.word FROM @ a JOIN few b USING (id)',
	'SELECT word FROM @ ORDER BY word COLLATE ranked',
	'SELECT left(word, 2), sum(id) FROM @ GROUP BY 1',
	'SELECT count(*) FROM @ a JOIN few b ON a.id < b.id AND levenshtein(a.word, b.word) <= 2'
);
my $session = $node->background_psql('postgres', on_error_stop => 0, timeout => 3600);
my $backend = $session->query('SELECT pg_backend_pid()');
my $service = service_pid($node);

# Returns how many were cancelled.
sub cancel_some
{
	my ($count) = @_;
	my $cancelled = 0;

	while ($cancelled < $count)
	{
		my $script = join '', map {
			sprintf "SET statement_timeout = %d;\n%s \\g /dev/null\n", 1 + rand(rand 12),
			  rand() < 0.1
			  ? "SELECT gpuext_evict('few')"
			  : $short[ rand @short ] =~ s/@/rand() < 0.5 ? 'few' : 'loose'/er
		} 1 .. 50;

		$session->query_until(qr/done/, "${script}RESET statement_timeout;\nRESET statement_timeout;\n\\echo done\n");
		die $session->{stderr} if $session->{stderr} =~ /WARNING|ERROR:  (?!canceling statement)/;
		$cancelled += () = $session->{stderr} =~ /statement timeout/g;
		$session->{stderr} = '';
	}
	return $cancelled;
}

sub descriptors { return scalar(() = glob "/proc/$_[0]/fd/*") }
sub kilobytes { return slurp_file("/proc/$_[0]/status") =~ /$_[1]:\s*(\d+)/ ? $1 : die "no $_[1]" }

sub await_none
{
	return $node->poll_query_until('postgres', "SELECT sum($_[0]) = 0 FROM gpuext_devices") || die "$_[0] is left";
}

sub usage
{
	# Evicting also makes the service return what its work has freed.
	await_none('in_progress');
	ask("SELECT gpuext_evict(name) FROM unnest('{words, few, titles, essays}'::regclass[]) name");
	await_none('cache_bytes');
	return {
		"the backend's descriptors" => descriptors($backend),
		"the service's descriptors" => descriptors($service),
		"the service's threads" => scalar(() = glob "/proc/$service/task/*"),
		"the backend's kilobytes" => kilobytes($backend, 'VmData'),
		"the backend's bytes in use" =>
		  scalar($session->query('SELECT sum(used_bytes) FROM pg_backend_memory_contexts')),
		"the service's kilobytes" => kilobytes($service, 'RssAnon'),
		"the backend's mappings" => scalar(() = slurp_file("/proc/$backend/maps") =~ /gpuext channel/g),

		# Other tests may be using the card, unless this is a long run.
		$ENV{GPUEXT_CANCELS}
		? ("the card's megabytes" => ask("SELECT coalesce(memory_bytes >> 20, 0) FROM gpuext_meter('cuda:0')"))
		: ()
	};
}

# On a busy machine few of the timed queries get far enough to fill the backend's own caches.
for my $table ('few', 'loose')
{
	$session->query_safe(s/@/$table/r . ' \g /dev/null') for @short;
}
srand 1;
cancel_some(200);
usage();    # which fills some caches itself
my $before = usage();
my $cancelled = cancel_some($cancels);
my $after = usage();

# What pools and the allocator may keep, however many queries there are.
my %slack = (
	descriptors => 16,
	threads => 40,
	mappings => 2,
	megabytes => 256,
	"bytes in use" => 65536,
	"backend's kilobytes" => 1024,
	"service's kilobytes" => 65536
);
for my $what (sort keys %$before)
{
	my ($slack) = map { $slack{$_} } grep { $what =~ /\Q$_\E$/ } keys %slack;

	note "$what: $before->{$what} before $cancelled cancels, and $after->{$what} after";
	next if $what =~ /kilobytes/ && $ENV{GPUEXT_SANITIZED};
	cmp_ok($after->{$what} - $before->{$what}, '<=', $slack, "cancels do not add to $what");
}
is(ask('SELECT sum(failures), sum(scans + pipelines) > 200 FROM gpuext_stat') . ' ' . service_pid($node),
	"0|t $service", 'nor are they failures');
$session->quit;
$node->stop;
done_testing();
