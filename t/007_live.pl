# Tables that are being written: patches, the log, loading in parallel and in the background, and freeing memory.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use JSON::PP;
use List::Util qw(sum);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server(
	'live', qq{
	max_parallel_workers_per_gather = 0
	max_parallel_maintenance_workers = 0
	max_prepared_transactions = 1}, allows_streaming => 1
);
my $join = 'SELECT sum(w.id) FROM generate_series(1, 9000) i JOIN words w ON w.word = left(md5(i::text), 8)';

sub sql { return $node->safe_psql('postgres', $_[0]); }

sub bytes_to_device { return sum(sql($_[0]) =~ /Bytes to Device: (\d+)/g); }

sub rows_of
{
	my $scan = scan_of($_[0] // $node, $search);

	return "$scan->{'Rows Cached'} cached, $scan->{'Rows Streamed'} streamed";
}

# Of the search alone.
sub pages_read
{
	my ($setting, $begin) = (@_, '');
	my $json = sql("SET gpuext.test_cache = $setting; $begin EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) $search");
	my $plan = JSON::PP->new->decode($json)->[0]{Plan};

	die 'it did not run on a device' if !$plan->{Device} || $plan->{Fallback};
	return $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'};
}

sub comes_true
{
	my ($server, $condition, $name) = @_;

	return ok($server->poll_query_until('postgres', "SELECT $condition"), $name);
}

sub cached_rows { return "(SELECT coalesce(min(rows), 0) FROM gpuext_cache WHERE relation = '$_[0]'::regclass)"; }

# Seven ranges of 18 rows to a block, never vacuumed.
load_words($node, 0);
sql(
	q{
	ALTER TABLE words SET (fillfactor = 10);
	INSERT INTO words SELECT i, left(md5(i::text), 8) FROM generate_series(1, 240000) i;
	CREATE INDEX ON words (id);
	ANALYZE words}
);
is(rows_of(), '0 cached, 240000 streamed', 'the first scan of a new table');
is(rows_of(), '240000 cached, 0 streamed', 'caches it, with no vacuum');

sql('CREATE TABLE other (id int); INSERT INTO other VALUES (1)');
cmp_ok(pages_read('normal'), '<', 1000, 'the log shows that a write was to another table');
sql('INSERT INTO other VALUES (1)');
cmp_ok(pages_read('by_pages'), '>', 13000, 'which would otherwise take a look at every page');
cmp_ok(pages_read('by_pages'), '<', 1000, 'but only once');

# A writer that has missed a serializable scan's predicate lock may be anywhere.
my $serializable = 'BEGIN ISOLATION LEVEL SERIALIZABLE;';
cmp_ok(pages_read('normal', $serializable), '<', 1000, 'a serializable scan of a table that nobody writes');
sql("BEGIN; LOCK words IN ROW EXCLUSIVE MODE; PREPARE TRANSACTION 'writer'");
cmp_ok(pages_read('normal', $serializable), '>', 13000, 'and of one with a writer');
sql("ROLLBACK PREPARED 'writer'");

# The log that would tell is recycled.
sql("UPDATE words SET word = 'c4ca4238' WHERE id = 777");
sql('SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal(); CHECKPOINT');
cmp_ok(pages_read('by_log'), '>', 13000, 'without the log, the pages tell');
is_same($node, $search, 'of the write');

my $whole = sql("SELECT gpuext_evict('words') \\g /dev/null\nSELECT sum(bytes_to_device) FROM gpuext_stat");
rows_of();
$whole = sql("SELECT sum(bytes_to_device) - $whole FROM gpuext_stat");
sql("SELECT gpuext_prewarm('words', '{id,word}'); $join");
sql("UPDATE words SET word = reverse(word) WHERE id % 900 = 0");
cmp_ok(scan_of($node, $search)->{'Bytes to Device'}, '<', $whole / 20, 'scattered writes move only their blocks');
like(rows_of(), qr/^239\d+ cached, \d{1,3} streamed/, 'which are then cached, but for a few');
is_same($node, $_, 'in patches') for $search, $join;
like(sql("EXPLAIN ANALYZE $join"), qr/Hash Table: cached/, 'and the hash table survives');
sql('UPDATE words SET word = reverse(word) WHERE id % 50 = 0');
like(sql("EXPLAIN ANALYZE $join"), qr/Hash Table: built/, 'until much has changed');
is_same($node, $_, 'and patches are merged') for $search, $join;

sql("BEGIN; UPDATE words SET word = 'c4ca4238' WHERE id % 500 = 0; PREPARE TRANSACTION 'open'");
is_same($node, $search, 'blocks with an open transaction');
like(scan_of($node, $search)->{'Not Cached'}, qr/not every transaction sees/, 'are not cached, and EXPLAIN says why');
sql("COMMIT PREPARED 'open'");
is_same($node, $search, 'until it commits');

# Loading in parallel.  A helper that starts late finds nothing to do, so the leader gets a few tries.
for my $query ($search, $join)
{
	my $cold = "SELECT gpuext_evict('words') \\g /dev/null\nSET gpuext.load_workers = 2;";
	my $tries = 0;

	$tries++
	  until $tries == 9
	  || sql("$cold EXPLAIN ANALYZE $query") =~ /Rows Cached: 0\s+Rows Streamed: 240000.*Loaders Launched: [12]/s;
	cmp_ok($tries, '<', 9, 'a cold scan has helpers');
	is(sql("$cold $query"), sql("SET gpuext.mode = off; $query"), 'and the same answer');

	# Four processes are taken to load twice as quickly as one.  The setup has some copying too.
	my $figures = qr/Predicted Time: ([\d.]+).*?Predicted Setup: ([\d.]+).*?Chosen Plan: time=([\d.]+)/s;
	my ($one, $four) = map { [ sql("$cold SET gpuext.load_workers = $_; EXPLAIN $query") =~ $figures ] } 0, 3;
	my ($time, $setup, $statement) = map { $one->[$_] - $four->[$_] } 0 .. 2;

	cmp_ok(abs($setup / $one->[1] - 0.4), '<', 0.101, "EXPLAIN's setup counts the helpers");
	cmp_ok(abs($time - $setup) + abs($statement - $setup), '<', 0.01, 'and so do its times');

	my $alone = bytes_to_device("$cold SET gpuext.load_workers = 0; EXPLAIN ANALYZE $query");

	$tries = 0;
	$tries++ until $tries == 9 || bytes_to_device("$cold EXPLAIN ANALYZE $query") < $alone;
	cmp_ok($tries, '<', 9, "they bring their part to the query's device");
	is(sql("$cold SET max_parallel_workers = 0; $query"), sql($query), 'also if none can start');
	is(sql("$cold BEGIN; LOCK words; $query; COMMIT"), sql($query), 'or read the table');
}

# In the background.  This query is planned with the search, and never starts it.
my $unneeded = "SELECT CASE WHEN random() < 0 THEN (SELECT sum(id) FROM ($search) s) END";
$node->append_conf('postgresql.conf', 'gpuext.warm_workers = 2');
$node->backup('backup');
$node->restart;
sql($unneeded) for 1, 2;
comes_true($node, cached_rows('words') . ' = 240000', 'two statements have the columns loaded in the background');
is(rows_of(), '240000 cached, 0 streamed', 'for the next query');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
$standby->safe_psql('postgres', $unneeded) for 1, 2;
comes_true($standby, cached_rows('words') . ' = 240000', 'on a standby too');

sql("DELETE FROM words WHERE id % 60000 = 0; INSERT INTO words VALUES (0, 'c4ca4238')");
for my $server ($node, $standby)
{
	comes_true($server, cached_rows('words') . ' = 239997', 'writes are loaded with no query');
	is(rows_of($server), '239997 cached, 0 streamed', 'and no vacuum');
	is_same($server, $search, 'with the right rows');
}

is(
	sql(
		qq{
	CREATE PROCEDURE storm() LANGUAGE plpgsql AS \$\$
	BEGIN
		FOR i IN 1 .. 70 LOOP
			PERFORM pg_logical_emit_message(false, 'storm', repeat('x', 400000)), pg_sleep(0.05);
			IF i = 30 THEN DELETE FROM words WHERE id = 5; END IF;
			COMMIT;
		END LOOP;
	END \$\$;
	CALL storm();
	SELECT @{[ cached_rows('words') ]}}
	),
	239997,
	'the background leaves a storm of writes alone'
);
comes_true($node, cached_rows('words') . ' = 239996', 'and catches up after it');

$standby->promote;
$standby->safe_psql('postgres', "UPDATE words SET word = 'c4ca4238' WHERE id = 200001");
is_same($standby, $search, 'after a promotion');
$standby->stop;

$node->append_conf('postgresql.conf', 'gpuext.warm_workers = 0');
$node->restart;
$node->backup('second');
$standby = PostgreSQL::Test::Cluster->new('second');
$standby->init_from_backup($node, 'second', has_streaming => 1);
$standby->start;
sql('CREATE DATABASE spare');
load_words($node, 0, 'spare');
my $freed = '(SELECT sum(cache_bytes) FROM gpuext_devices) = 0';

for my $command (
	'TRUNCATE words',
	'VACUUM FULL words',
	'DELETE FROM words; VACUUM words',
	'ALTER TABLE words RENAME TO old; CREATE TABLE words (LIKE old); DROP TABLE old', ''
  )
{
	$node->safe_psql('spare', 'INSERT INTO words SELECT i, i FROM generate_series(1, 40000) i');
	$node->wait_for_catchup($standby);
	is($_->safe_psql('spare', "SELECT gpuext_prewarm('words') > 0"), 't', 'a table is cached') for $node, $standby;
	$command ? $node->safe_psql('spare', $command) : sql('DROP DATABASE spare');
	comes_true($_, $freed, 'and freed by ' . ($command || 'DROP DATABASE')) for $node, $standby;
}
$standby->stop;
is_not_logged($node, qr/ERROR|FATAL: +database|WARNING/, 'no worker complained');
$node->stop;
done_testing();
