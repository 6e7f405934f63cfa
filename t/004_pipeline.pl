# Joins, sorts and aggregates across many ranges, in a libc locale, short of memory, and when the service fails.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time);

my $locales = PostgreSQL::Test::Utils::tempdir();
my $has_locale = system("localedef -i en_US -f UTF-8 $locales/en_US.UTF-8 2>/dev/null") == 0;
local $ENV{LOCPATH} = $locales;

my $node = new_server('pipeline', 'max_parallel_workers_per_gather = 0');
my $join =
  'SELECT count(*), sum(a.id::bigint * b.id), max(a.word || b.word) FROM words a JOIN words b ON a.id = b.next';
my $sort = 'SELECT md5(string_agg(id::text, word)) FROM (SELECT id, word FROM words ORDER BY word, id) s';
my $lookup = "SELECT id FROM words WHERE word IN ('c4ca4238', 'c81e728d', '14ee22ea', 'moved') ORDER BY id";
my $outer =
  'SELECT count(*), count(a.id), count(b.id) FROM words a FULL JOIN words b ON a.id = b.next AND a.id % 3 = 0';

my $groups = 'SELECT left(word, 2), count(DISTINCT next % 99), avg(id) FROM words GROUP BY 1 ORDER BY 1';

sub restart_with
{
	$node->append_conf('postgresql.conf', $_[0]);
	$node->restart;
	return;
}

sub all_same
{
	is_same($node, $_, $_[0]) for $join, $sort, $lookup, $outer, $groups;
	return;
}

# Five ranges of the cache.  An older transaction keeps their rows out of it at first.
load_words($node, 0);
my $older = $node->background_psql('postgres');
$older->query_safe('BEGIN; SELECT pg_current_xact_id()');
$node->safe_psql(
	'postgres', q{
	ALTER TABLE words ADD next int, SET (fillfactor = 20);
	INSERT INTO words SELECT i, left(md5(i::text), 8), i::bigint * 7919 % 330000 FROM generate_series(1, 300000) i;
	ANALYZE words}
);
all_same('a table that is streamed');
is($node->safe_psql('postgres', 'SELECT count(*) FROM gpuext_cache WHERE rows > 0'), 0, 'and not cached');
$older->quit;
$node->safe_psql('postgres', 'VACUUM words');
all_same('a table that is cached');
$node->safe_psql('postgres', "UPDATE words SET word = 'moved', next = 5 WHERE id % 50000 = 2");
all_same('a table with written blocks');
$node->safe_psql('postgres', 'VACUUM (INDEX_CLEANUP ON) words');
all_same('a table with reloaded ranges');

is_same(
	$node,
	'SELECT id, part, sum(next) FROM words, generate_series(1, 4) part GROUP BY 1, 2 HAVING sum(next) < 9 ORDER BY 3, 1, 2',
	'more groups than one piece holds'
);

is_same(
	$node,
	"SELECT count(*), sum(length(w)), max(w) FROM (SELECT min(word || repeat('x', part)) AS w FROM words, generate_series(1, 4) part GROUP BY id, part) g",
	'and so many strings as results'
);

# A hash table holds many more groups than were estimated, and a larger one takes over from one that overflows.
for my $keys ('next % 7', 'next % 60000', 'a.id, b.id')
{
	my $query =
	  "SELECT $keys, sum(next) FROM words a JOIN (VALUES (1), (2), (3), (4), (5), (6), (7), (8)) b (id) ON a.id % 2 = b.id % 2 GROUP BY $keys ORDER BY sum(next), $keys LIMIT 9";
	is_same($node, $query, "groups by $keys");
	like($node->safe_psql('postgres', "EXPLAIN ANALYZE $query"), qr/Algorithm: hash\n *Kernel/, 'by hashing');
}

SKIP:
{
	skip 'there is no en_US.UTF-8 to be made', 3 if !$has_locale;
	my $names = "SELECT md5(string_agg(name, '')) FROM (SELECT name FROM names ORDER BY name DESC) s";

	$node->safe_psql('postgres', "CREATE DATABASE english TEMPLATE template0 LOCALE 'en_US.UTF-8'");
	$node->safe_psql(
		'english', q{
		CREATE EXTENSION gpuext;
		CREATE TABLE names AS SELECT translate(left(md5(i::text), 5), '01234567', 'ABé É-_ß') AS name FROM generate_series(1, 90000) i;
		VACUUM (FREEZE, ANALYZE) names}
	);
	is_same($node, $names, 'a libc locale', 'english');
	is(scan_of($node, $names, 'english')->{'Collation Ranks'}, 'cached', 'whose ranks are kept');
	$node->safe_psql('english', "INSERT INTO names VALUES ('a b'), ('Ab'), (NULL)");
	is_same($node, 'SELECT name FROM names ORDER BY name DESC LIMIT 300', 'until the table is written', 'english');
}

# A backend holds work_mem and its buffers, however many rows it feeds and gets.
$node->safe_psql('postgres', "CREATE COLLATION ranked (locale = 'C.UTF-8')");

sub backend_bytes
{
	my ($rows) = @_;

	return $node->safe_psql(
		'postgres', qq{
		SET work_mem = '1MB';
		BEGIN;
		DECLARE c NO SCROLL CURSOR FOR
			SELECT a.* FROM (SELECT id, word, point(id, next) FROM words LIMIT $rows) a JOIN words b ON a.id = b.next
			ORDER BY a.word COLLATE ranked;
		SELECT sum(total_bytes) AS before FROM pg_backend_memory_contexts \\gset
		MOVE @{[ $rows / 2 ]} IN c;
		SELECT sum(total_bytes) - :before FROM pg_backend_memory_contexts}
	);
}
for my $rows (30_000, 300_000)
{
	my ($pipelines, $bytes) = with_pipelines($node, sub { backend_bytes($rows) });

	ok($pipelines > 0 && $bytes < 2 << 20, "the backend's memory for $rows rows") or diag "$pipelines, $bytes";
}

my $rescanning = q{
	CREATE TABLE few AS SELECT id, word FROM words WHERE id < 50;
	CREATE FUNCTION bytes(int) RETURNS numeric LANGUAGE sql STABLE SET gpuext.mode = off
		AS 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
	SELECT max(b) - min(b) FILTER (WHERE i > 200) FROM (
		SELECT (SELECT bytes(max(id)) FROM (SELECT id FROM few WHERE id <> i ORDER BY word) s) AS b, i
		FROM generate_series(1, 1500) i OFFSET 0) s};
my ($pipelines, $growth) = with_pipelines($node, sub { $node->safe_psql('postgres', $rescanning) });
ok($pipelines >= 1500 && $growth < 300_000, 'and does not grow with rescans') or diag "$pipelines, $growth";

my $exploding = 'SELECT count(*) FROM words a JOIN words b ON left(a.word, 0) = left(b.word, 0) AND a.id + b.id < 0';
my $before = time;
($pipelines, undef, my $rows, my $messages) =
  with_pipelines($node, sub { $node->psql('postgres', "SET statement_timeout = '500ms'; $exploding") });
like("$pipelines $messages", qr/^1 .*statement timeout/, 'an exploding join can be cancelled');
cmp_ok(time - $before, '<', 5, 'promptly');
$node->safe_psql('postgres', "SELECT gpuext_evict('words')");
ok(
	$node->poll_query_until(
		'postgres',
		"SELECT (SELECT sum(failures) FROM gpuext_stat) = 0 AND NOT EXISTS (SELECT FROM gpuext_cache WHERE rows > 50)"
	),
	'and is no failure'
);

restart_with("gpuext.host_memory = 3MB\ngpuext.gpu_memory = 1MB");
all_same('a table larger than the cache');
is($node->safe_psql('postgres', 'SELECT bool_and(cache_bytes <= cache_limit) FROM gpuext_devices'),
	't', 'the limits hold');

restart_with('gpuext.work_memory = 2MB');
for my $query ($join, $sort)
{
	is(
		$node->safe_psql('postgres', $query),
		$node->safe_psql('postgres', "SET gpuext.mode = off; $query"),
		'work that does not fit is left to core'
	);
	like(scan_of($node, $query)->{Fallback}, qr/gpuext.work_memory/, 'and EXPLAIN says why');
}
my $fanning = 'SELECT count(*), bit_xor(length(a.word)) FROM words a JOIN few b ON a.id % 2 = b.id % 2';
is_same($node, $fanning, 'a join that has returned rows is not stopped by the limit');
is(
	$node->safe_psql('postgres', "SET gpuext.mode = auto; SELECT max(hint) FROM gpuext_why(\$\$$sort\$\$)"),
	'Raise gpuext.work_memory.',
	'the planner foresees it'
);

$node->stop;
done_testing();
