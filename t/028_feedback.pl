# A device plan that turns out slower than the stock plan gives way to it, and is then avoided.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use List::Util qw(any);
use Test::More;

my $node = new_server(
	'feedback', q{
	gpuext.mode = auto
	gpuext.device = cpu
	gpuext.compile = off
	gpuext.feedback = on
	gpuext.test_patience = 1min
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

# Two checks need a device that is clearly quicker than PostgreSQL.
my $is_device_slowed = $ENV{TSAN_OPTIONS} && 'ThreadSanitizer slows the device alone';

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

# The delay is a little more than the stock plan takes.  A busy host may add to it, so there are several tries,
# and the run that warms the session does not count.
$node->safe_psql('postgres',
	q{CREATE TABLE few AS TABLE sales LIMIT 20000; VACUUM ANALYZE few; SELECT gpuext_prewarm('few')});
SKIP:
{
	skip $is_device_slowed, 1 if $is_device_slowed;
	ok(
		(
			any
			{
				my $query = "$explain SELECT kind, sum(price) FROM few WHERE price > $_ GROUP BY 1;";

				outcomes(
					"SET gpuext.device = cpu; SET gpuext.feedback = off; $query RESET gpuext.feedback; SET gpuext.test_open_delay = '7ms'; $query $query"
				) eq 'device; device; device'
			} 1 .. 20
		),
		'one run that is held up briefly starts no comparison'
	);
}

# PostgreSQL expects a few rows of the CTE.  It would take hours to run the subquery for each.  Its constant
# tells the histories apart.
sub above_average
{
	return qq{
	WITH found AS (SELECT kind, price FROM sales WHERE price % 1 = 0 AND kind % 1 = 0 AND price > $_[0])
	SELECT count(*) FROM found f WHERE price > (SELECT avg(price) FROM found WHERE kind = f.kind)};
}

my $workers = 'SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0;';
for my $case (
	[ 'a stock plan that is far slower is cut short', '', above_average(0), 100000 ],
	[ 'also with workers', $workers, above_average(40), 99980 ],
	[
		'and below a node that PostgreSQL runs', '',
		'SELECT g FROM (' . above_average(80) . ') q (n), generate_series(n, n) g', 99960
	]
  )
{
	my ($name, $settings, $query, $answer) = @$case;
	my $script = qq{
		$settings SET statement_timeout = '2min'; PREPARE timed AS $query;
		SET gpuext.test_open_delay = '200ms'; EXECUTE timed; RESET gpuext.test_open_delay;
		SET gpuext.test_patience = 0; SET client_min_messages = debug1; EXECUTE timed; EXECUTE timed};
	my (undef, $rows, $messages) = $node->psql('postgres', $script);

	is($rows, join("\n", ($answer) x 3), $name);
	is(scalar(() = $messages =~ /abandons the stock plan/g), 1, 'once');
	is(outcomes("$settings $explain $query"), 'device', 'and the device keeps the query');
}

my (undef, undef, $cancelled) = $node->psql(
	'postgres', qq{
	PREPARE cancelled AS @{[ above_average(120) ]};
	SET gpuext.test_open_delay = '200ms'; EXECUTE cancelled; RESET gpuext.test_open_delay;
	SET statement_timeout = '2s'; EXECUTE cancelled}
);
like($cancelled, qr/statement timeout/, 'a stock plan that is being timed may be cancelled');
is(outcomes("SET statement_timeout = '50s'; $explain @{[ above_average(120) ]}"),
	'device', 'and then the next run has the device again');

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

# PostgreSQL expects a row of kinds.  It ends at once if there is none, and reads all of sales if it keeps their rows.
for my $case ([ 'JOIN', qr/^(device; )+the stock plan is being timed/, 'and if a side of a join is empty' ],
	[ 'LEFT JOIN', qr/^device(; device)+$/, 'unless the other side is kept' ])
{
	my ($join, $outcomes, $name) = @$case;
	my $query =
	  "$explain SELECT count(k.kind), sum(price * 1.5 + s.kind * 2.5) FROM sales s $join kinds k ON s.kind = k.kind AND k.kind + 0 = 20";

  SKIP:
	{
		skip $is_device_slowed, 1 if $is_device_slowed && $join eq 'LEFT JOIN';
		ok((any { outcomes("$query + $_;" x 4) =~ $outcomes } 1 .. 5), $name);
	}
}
is(
	outcomes(
		"$explain SELECT * FROM (SELECT kind, row_number() OVER (ORDER BY id DESC) r FROM events) e WHERE r <= 20 ORDER BY r"
	),
	'stock',
	'a window that stops its index scan early is known to be quick'
);

# The plans are made while the service still answers.  Those runs have timers, so a slow one starts no comparison.
# The table is small, so that the stock plan wins on a busy host too.
my $pid = service_pid($node);
my $stop = "kill -STOP $pid; while grep -L stopped /proc/$pid/task/*/status | grep -q .; do :; done";
my $small = totals(30) =~ s/sales/few/r;
my $ordered = "$small ORDER BY 1";
my $output = $node->safe_psql(
	'postgres', qq{
	PREPARE shown AS $small;
	PREPARE answered AS $ordered;
	EXPLAIN ANALYZE EXECUTE shown;
	EXPLAIN ANALYZE EXECUTE answered;
	\\! $stop
	SET gpuext.test_patience = 0;
	$explain EXECUTE shown;
	RESET gpuext.test_patience;
	\\! kill -CONT $pid
	EXPLAIN ANALYZE EXECUTE answered;
	\\! $stop
	SET gpuext.test_patience = 0;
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
is(outcomes("$explain $small"), 'stock', 'and it is avoided from then on');

done_testing();
