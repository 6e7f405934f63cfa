# The cache across many ranges, under memory limits, on a standby and under concurrent writes.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use Test::More;

my $node = new_server('primary', 'max_connections = 30', allows_streaming => 1);
my $nearest = "SELECT id, word FROM words ORDER BY levenshtein(word, 'c4ca4238'), id LIMIT 10";

sub rows_of
{
	my ($server) = @_;
	my $scan = scan_of($server, $search);

	return "$scan->{'Rows Cached'} cached, $scan->{'Rows Streamed'} streamed";
}

sub restart_with
{
	my ($settings) = @_;

	$node->append_conf('postgresql.conf', $settings);
	$node->restart;
	return;
}

# 18 rows to a block, so the table is on two pages of the visibility map.  FREEZE waits for pages that are being written out.
load_words($node, 0);
$node->safe_psql(
	'postgres', q{
	ALTER TABLE words SET (fillfactor = 10);
	INSERT INTO words SELECT i, left(md5(i::text), 8) FROM generate_series(1, 640000) i;
	CREATE INDEX ON words (id);
	VACUUM (FREEZE, ANALYZE) words}
);
cmp_ok($node->safe_psql('postgres', "SELECT relpages FROM pg_class WHERE relname = 'words'"),
	'>', 32672, 'two map pages');

$node->safe_psql('postgres', "SELECT id FROM words WHERE levenshtein(word, 'c4ca4238') <= 3 LIMIT 1");
cmp_ok($node->safe_psql('postgres', 'SELECT coalesce(sum(rows), 0) FROM gpuext_cache'),
	'<', 100_000, 'a LIMIT loads only what it reads');
is_same($node, $search, 'a partly cached table');
is(rows_of($node), '640000 cached, 0 streamed', 'is then cached whole');
is_same($node, $nearest, 'and gains a column');

# The map page's LSN moves for all its ranges, but only the written one is loaded again.
$node->safe_psql('postgres', "UPDATE words SET word = 'c4ca4238' WHERE id IN (300000, 639000)");
is(rows_of($node), '639964 cached, 36 streamed', 'written blocks are streamed');
is_same($node, $nearest, 'and merged with the cached ones');
$node->safe_psql('postgres', 'VACUUM (INDEX_CLEANUP ON) words');
is(rows_of($node), '639964 cached, 36 streamed', 'a vacuum has only the changed blocks loaded again');
is(rows_of($node), '640000 cached, 0 streamed', 'once');
is_same($node, $search, 'with the new rows');

# A block that is written after a scan has copied the map, and before the scan loads it, must stay out of the cache.
my $elsewhere = 'psql -Xq -d "' . $node->connstr('postgres') . '" -c';
my $expected = $node->safe_psql('postgres', $search);
is(
	$node->safe_psql(
		'postgres', qq{
		SELECT gpuext_evict('words') \\g /dev/null
		BEGIN;
		DECLARE c CURSOR FOR $search;
		FETCH 1 FROM c;
		\\! $elsewhere "UPDATE words SET word = 'c4ca4238' WHERE id = 500000"
		FETCH ALL FROM c;}
	),
	$expected,
	'a scan does not see a write during its load'
);
is($node->safe_psql('postgres', 'SELECT rows FROM gpuext_cache'), 640_000 - 18, 'and does not cache that block');
$node->safe_psql('postgres', 'VACUUM (INDEX_CLEANUP ON) words');
is_same($node, $search, 'so later scans see the write');

# Two scans copy the map at one LSN.  The second finds a bit cleared, and so does not check the block that the first needs.
my $total = 'SELECT sum(v) FROM raced WHERE id > 0';
$node->safe_psql(
	'postgres', qq{
	CREATE TABLE raced WITH (fillfactor = 50) AS SELECT i AS id, 1 AS v FROM generate_series(1, 2000) i;
	VACUUM raced;
	$total;
	UPDATE raced SET v = 100 WHERE id = 1;
	VACUUM raced}
);
my $before_race = count_pipelines($node);
my $late = IPC::Run::start(
	[ 'psql', '-XqAt', '-d', $node->connstr('postgres'), '-c', 'SET gpuext.test_open_delay = 2000', '-c', $total ],
	'>', \my $late_total);
$node->poll_query_until('postgres', "SELECT bool_or(wait_event = 'PgSleep') FROM pg_stat_activity");
is($node->safe_psql('postgres', "UPDATE raced SET v = 1000 WHERE id = 1; $total"),
	2999, 'a scan that overtakes another');
$late->finish;
is($late_total, "2099\n", 'does not vouch for the blocks that it skipped');
is(count_pipelines($node) - $before_race, 2, 'and both ran on the device');

$node->safe_psql('postgres', 'DELETE FROM words WHERE id > 100000; VACUUM words');
is_same($node, $search, 'after vacuum has truncated the table');

# A segment of over 128 MB is never merged.  This cached expression of 960 bytes fills one.
my $widened = "SELECT id FROM widened WHERE concat(word" . ', word' x 15 . ") LIKE chr(128512) || '%'";
my $widened_mb = "SELECT sum(host_bytes)::bigint >> 20 FROM gpuext_cache WHERE relation = 'widened'::regclass";
$node->safe_psql(
	'postgres', qq{
	CREATE TABLE widened AS SELECT i AS id, repeat(chr(128512 + i % 50), 15) AS word FROM generate_series(1, 145000) i;
	VACUUM (FREEZE, ANALYZE) widened;
	$widened}
);
cmp_ok($node->safe_psql('postgres', $widened_mb), '>=', 128, 'a full segment');
$node->safe_psql('postgres', "DELETE FROM widened WHERE ctid > '(10,0)'; VACUUM widened");
is_same($node, $widened, 'that serves all that is left of a truncated table');
like($node->safe_psql('postgres', $widened_mb), qr/^\d\d?$/, 'gives way to a smaller one');
is(scan_of($node, $widened)->{'Rows Streamed'}, 0, 'that has every row');
$node->safe_psql('postgres', 'DROP TABLE widened');

# A copied database has the same table OID, file number and LSNs.
$node->safe_psql('template1', 'CREATE DATABASE copied TEMPLATE postgres STRATEGY file_copy');
is($node->safe_psql('copied', 'SELECT count(*) FROM gpuext_cache'), 0, 'another database does not see the cache');
is(scan_of($node, $search, 'copied')->{'Rows Cached'}, 0, 'or use it');
$node->safe_psql('postgres', 'DROP DATABASE copied');

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
is_same($standby, $search, 'a standby');
is(rows_of($standby), '100000 cached, 0 streamed', 'has a cache of its own');
for my $change ("UPDATE words SET word = 'c4ca4239' WHERE id % 9000 = 0", 'VACUUM (INDEX_CLEANUP ON) words')
{
	$node->safe_psql('postgres', $change);
	$node->wait_for_catchup($standby);
	is_same($standby, $search, "that follows $change");
}
$standby->stop;

restart_with("gpuext.host_memory = 1MB\ngpuext.gpu_memory = 1MB");
is_same($node, $_, 'a table larger than the cache') for $search, $nearest;
like(rows_of($node), qr/^[1-9]\d* cached, [1-9]\d* streamed/, 'stays cached in part');
is(scan_of($node, $search)->{'Not Cached'}, 'the cache is full', 'and EXPLAIN says so');
is_same(
	$node,
	"SELECT (SELECT count(*) FROM words WHERE levenshtein(upper(word), p) <= 3) FROM unnest('{C4CA4238,C81E728D}'::text[]) p",
	'a rescan of another column'
);
is($node->safe_psql('postgres', 'SELECT bool_and(cache_bytes <= cache_limit) FROM gpuext_devices'),
	't', 'the limits hold');
is($node->safe_psql('postgres', 'SELECT sum(evictions) > 0 FROM gpuext_stat'), 't', 'by eviction');

# A few keys are looked up in a hash table of the whole table only where the cache has room to spare for that.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE many AS SELECT i AS id, i % 7 AS kind FROM generate_series(1, 1500000) i;
	CREATE TABLE keys AS SELECT i * 1000 AS id FROM generate_series(1, 100) i;
	VACUUM ANALYZE many, keys}
);
for ([ '400MB', 1 ], [ '60MB', 0 ])
{
	my ($limit, $is_kept) = @$_;
	my $join = 'SELECT count(*), sum(kind) FROM keys JOIN many USING (id) WHERE kind > 0';
	my $size = q{SELECT sum(host_bytes + gpu_bytes) FROM gpuext_cache WHERE relation = 'many'::regclass};

	restart_with("gpuext.host_memory = $limit\ngpuext.gpu_memory = $limit");
	$node->safe_psql('postgres', q{SELECT gpuext_prewarm('many')});
	my $before = $node->safe_psql('postgres', $size);
	is_same($node, $join, "a join with a cache of $limit");
	is($node->safe_psql('postgres', $size) - $before > 5e6 ? 1 : 0,
		$is_kept, 'keeps a large hash table only if it fits well');
}
SKIP:
{
	skip 'there is no GPU', 6 if ($ENV{GPUEXT_DEVICE} // '') ne 'cuda';
	my $sum = q{SELECT gpuext_prewarm('many'); EXPLAIN ANALYZE SELECT sum(id) FROM many};

	restart_with("gpuext.host_memory = 400MB\ngpuext.gpu_memory = 400MB");
	my ($on_card) = $node->safe_psql('postgres', $sum) =~ /Predicted Time: ([\d.]+)/;
	restart_with("gpuext.gpu_memory = 1MB");
	my $plan = $node->safe_psql('postgres', $sum);
	my ($mapped) = $plan =~ /Predicted Time: ([\d.]+)/;

	like($plan, qr/Rows in Host Memory: [1-9]/, 'a small GPU reads a table from host memory');
	unlike($plan, qr/Predicted Setup/, 'and the planner expects no more copying');
	ok($mapped > $on_card && $mapped < $on_card + 0.15, 'but only the time of the packed bytes on the bus')
	  or diag("$mapped ms, and $on_card on the card");

	# The card's cache has room for one of these tables, of 20 MB.
	my @columns = map { "c$_" } 1 .. 100;
	my $values = join(', ', map { "hashint4(i * 100 + $_) AS c$_" } 1 .. 100);
	my $sums = 'SELECT ' . join(', ', map { "sum($_)" } @columns) . ' FROM newer';
	my $count = q{SELECT count(*) FROM gpuext_cache WHERE relation = 'newer'::regclass AND gpu_bytes > 0};
	my $read = "$sums \\gset\n$count";

	$node->safe_psql('postgres',
			"CREATE TABLE older AS SELECT $values FROM generate_series(1, 50000) i;"
		  . 'CREATE TABLE newer AS TABLE older; VACUUM ANALYZE older, newer');
	restart_with('gpuext.gpu_memory = 36MB');
	my $before = $node->safe_psql('postgres',
		"SELECT gpuext_prewarm('older'), gpuext_prewarm('newer') \\gset\n$count; SELECT pg_sleep(5.5) \\gset");
	my $after = $node->safe_psql('postgres', $read);
	ok($before < $after && $after < @columns, 'a query moves only some of its columns onto a full GPU')
	  or diag("$before columns, and then $after");
	ok($node->poll_query_until('postgres', $read, scalar @columns), 'and later ones the rest');
	is_same($node, $sums, 'with the right sums');
	$node->safe_psql('postgres', 'DROP TABLE older, newer');
}
$node->safe_psql('postgres', 'DROP TABLE many, keys');

restart_with("gpuext.host_memory = 0\ngpuext.gpu_memory = 0");
is_same($node, $nearest, 'no cache at all');
restart_with("gpuext.host_memory = -1\ngpuext.gpu_memory = -1");

SKIP:
{
	skip 'old_snapshot_threshold is gone', 3 if $node->safe_psql('postgres', 'SHOW server_version_num') >= 170000;
	restart_with('old_snapshot_threshold = 0');
	is_same($node, $search, 'with old_snapshot_threshold');
	is(rows_of($node), '0 cached, 100000 streamed', 'nothing is cached');
	is(scan_of($node, $search)->{'Not Cached'}, 'old_snapshot_threshold is set', 'and EXPLAIN says why');
}
$node->stop;
done_testing();
