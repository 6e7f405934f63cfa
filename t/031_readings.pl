# A reading that has taken over the last one's pins sees every write, and keeps nothing from being freed.
use strict;
use warnings;
use GpuTest;
use Test::More;

my $node = new_server('readings');

sub sql { return $node->safe_psql('postgres', $_[0]) }
sub held { return sql('SELECT sum(cache_bytes) FROM gpuext_devices') }

# Five ranges.
sql(
	q{
	CREATE EXTENSION gpuext;
	CREATE EXTENSION fuzzystrmatch;
	CREATE TABLE other (id int);
	CREATE TABLE words (id int, word text, pad text) WITH (fillfactor = 10);
	INSERT INTO words SELECT i, left(md5(i::text), 8), repeat('x', 280) FROM generate_series(1, 20000) i;
	VACUUM (FREEZE, ANALYZE) words;
	SELECT gpuext_prewarm('words', '{id, word}')}
);
my $sum = 'SELECT count(*), sum(id), max(word COLLATE "C") FROM words';
my $join = 'SELECT count(*), sum(a.id) FROM words a JOIN words b ON a.id = b.id + 1 AND a.word < b.word';
my $rescan =
  "SELECT i, (SELECT min(id) FROM words WHERE levenshtein(word, left(md5(i::text), 8)) = 0) FROM generate_series(19998, 20002) i";
my @queries = ($sum, $search, $join, $rescan);

sql('SELECT count(id) FROM words');
my $parked = held();
sql('SELECT sum(id) FROM words');
is(held(), $parked, 'a reading of the same columns takes the parked one over');
sql($sum);
cmp_ok(held(), '>', $parked, 'and one of others is parked beside it');

for my $change (
	'SELECT',
	'INSERT INTO other VALUES (1)',
	'UPDATE words SET id = -id WHERE id = 1',
	'VACUUM words',
	"SELECT gpuext_prewarm('words', '{id, word}')",
	'DELETE FROM words WHERE id = 9000; VACUUM words',
	"SELECT gpuext_prewarm('words', '{id, word}')",
	"INSERT INTO words SELECT i, left(md5(i::text), 8), repeat('x', 280) FROM generate_series(20001, 20100) i",
	"SELECT gpuext_prewarm('words', '{id, word}')",
	'DELETE FROM words WHERE id = 20001',
	'VACUUM FULL words'
  )
{
	sql($change);
	my $expected = sql(join ';', 'SET gpuext.mode = off', @queries);
	is(sql(join ';', @queries), $expected, "run $_ after $change") for 1 .. 3;
}
is(scan_of($node, $search)->{'Rows Cached'}, 20098, 'its rows count as cached');

# The partition's reading is taken over before the service knows that another follows.
sql(
	q{
	CREATE TABLE halves (LIKE words) PARTITION BY RANGE (id);
	ALTER TABLE halves ATTACH PARTITION words FOR VALUES FROM (MINVALUE) TO (30000);
	CREATE TABLE rest PARTITION OF halves DEFAULT;
	INSERT INTO halves VALUES (30001, 'last', '')}
);
for my $query ('SELECT count(*), sum(id) FROM %s', 'SELECT count(*), sum(id) FROM %s a JOIN other b USING (id)')
{
	sql(sprintf $query, 'words');
	is_same($node, sprintf($query, 'halves'), 'partitions follow a parked reading');
}

# The background leaves a reading of each set that it has loaded.
sql('SELECT gpuext_evict(relation) FROM gpuext_cache GROUP BY relation');
$node->append_conf('postgresql.conf', 'gpuext.warm_workers = 1');
$node->restart;
my @sums = ($sum, 'SELECT sum(id) FROM words');
sql($_) for @sums, @sums;
$node->restart;
$node->poll_query_until('postgres',
	"SELECT count(*) = 2 AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'gpuext warmer') FROM gpuext_cache"
) or die;
$parked = held();
is_same($node, $_, "after a restart: $_") for @sums;
is(held(), $parked, 'first queries take over the readings of the background');

sql('SELECT gpuext_evict(relation) FROM gpuext_cache GROUP BY relation');
is(held(), 0, 'evicting frees it');
sql($sum) for 1 .. 2;
ok(reload_with($node, 'gpuext.host_memory = 0', 'cache_bytes = 0'), 'so does a lower limit');

done_testing();
