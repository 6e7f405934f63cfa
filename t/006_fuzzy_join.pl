# Fuzzy joins that are large: indexes with several segments to a key, batches, progress, cancelling and memory.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use Test::More;
use Time::HiRes qw(time);

my $node = new_server('fuzzy_join', 'max_parallel_workers_per_gather = 0');

sub sql
{
	return $node->safe_psql('postgres', $_[0]);
}

sub plan_of
{
	return sql("EXPLAIN ANALYZE $_[0]") =~ s/\s+/ /gr;
}

# Few letters, so that many strings are near one another.  One row in 40 is in a block that is not cached.
load_words($node, 0);
sql(
	q{
	INSERT INTO words SELECT i, translate(left(md5(i::text), 9 + i % 3), '0123456789', 'abcdefghЖЯ') FROM generate_series(1, 150000) i;
	VACUUM ANALYZE words;
	INSERT INTO words SELECT -id, overlay(word PLACING 'a' FROM id % 7 + 1 FOR id % 3) FROM words WHERE id % 40 = 0;
	CREATE TABLE probes AS SELECT id, overlay(word PLACING 'b' FROM abs(id) % 9 + 1 FOR abs(id) % 2) AS word FROM words WHERE id % 5 = 0;
	VACUUM ANALYZE probes;
	CREATE ROLE outsider}
);

# Stock PostgreSQL can check only a few probes.  The sweep, which has no index, checks more.
for my $edits (1, 2, 3)
{
	my $join = "FROM probes a JOIN words b ON levenshtein(a.word, b.word) <= $edits";
	my $algorithm = $edits == 2 ? 'auto' : 'segments';
	my $list = "SELECT string_agg(id || ' ' || other, ',' ORDER BY id, other)";

	like(
		sql(
			"SET gpuext.join_algorithm = $algorithm; EXPLAIN ANALYZE CREATE TABLE found AS SELECT a.id, b.id AS other $join"
		),
		qr/GpuFuzzyJoin.*Algorithm: segments/s,
		"$edits edits use an index under $algorithm"
	);
	for my $check ([ 'gpuext.join_algorithm = sweep', 100 ], [ 'gpuext.mode = off', 25000 ])
	{
		my ($setting, $step) = @$check;
		my $expected = sql("SET $setting; $list FROM (SELECT a.id, b.id AS other $join WHERE a.id % $step = 0) s");

		is(sql("$list FROM found WHERE id % $step = 0"), $expected || 'some pairs', "and find what $setting does");
	}
	sql('DROP TABLE found');
}

my $best =
  'SELECT a.id, m.id AS other FROM probes a, LATERAL (SELECT id FROM words WHERE id <> a.id ORDER BY a.word <~> word, id LIMIT 1) m';
my $nearest = sql(
	"SET gpuext.join_algorithm = segments; CREATE TABLE best AS $best WHERE a.id % 200 = 0; SELECT other FROM best WHERE id % 30000 = 0 ORDER BY id"
);
is(
	$nearest,
	sql("SET gpuext.mode = off; SELECT other FROM ($best) s WHERE id % 30000 = 0 ORDER BY id"),
	'best matches, near ones by the index first'
);

# A join that takes minutes on any device.
sql(
	'CREATE TABLE long AS SELECT id, repeat(md5(id::text), 7) AS word FROM generate_series(1, 400000) id; VACUUM ANALYZE long'
);
my $endless = 'SELECT count(*) FROM long a JOIN long b ON levenshtein(a.word, b.word) <= 150';
my $session = IPC::Run::start([ 'psql', '-XqAt', '-d', $node->connstr('postgres'), '-c', $endless ],
	'>', \my $output, '2>', \my $messages);
ok(
	$node->poll_query_until(
		'postgres',
		"SELECT rows_total = 400000 AND rows_done < rows_total AND query = '$endless' FROM gpuext_progress JOIN pg_stat_activity USING (pid)"
	),
	'a running join is in gpuext_progress'
);
is(
	sql(
		'SET ROLE outsider; SELECT count(*), num_nonnulls(max(rows_done), max(rows_total), max(percent), max(pairs_found)) FROM gpuext_progress'
	),
	'1|0',
	'without its counts for another role'
);

my $before = time;
sql('SELECT pg_cancel_backend(pid) FROM gpuext_progress');
$session->finish;
like($messages, qr/canceling statement/, 'it can be cancelled');
ok($node->poll_query_until('postgres', 'SELECT NOT EXISTS (SELECT FROM gpuext_progress)'), 'and the device stops');
cmp_ok(time - $before, '<', 5, 'promptly');

is(
	sql(
		q{
	BEGIN;
	DECLARE c NO SCROLL CURSOR FOR SELECT a.id FROM probes a JOIN words b ON levenshtein(a.word, b.word) <= 2;
	MOVE 1 IN c;
	SELECT rows_done > 0 AND pairs_found > 0 AND percent = 100 * rows_done / rows_total AND percent < 100 FROM gpuext_progress}
	),
	't',
	'a join that is read in part has done some of its rows'
);

# The pairs would take several times the memory that there is.
sql('CREATE TABLE few AS SELECT * FROM words WHERE id BETWEEN 1 AND 2200; VACUUM ANALYZE few');
my $pairs = 'SELECT a.id AS a, b.id AS b FROM few a JOIN few b ON levenshtein(a.word, b.word) <= 9';
$node->append_conf('postgresql.conf', 'gpuext.work_memory = 16MB');
$node->restart;
sql("SET gpuext.mode = off; CREATE UNLOGGED TABLE pairs AS $pairs");
for my $consumer (
	'SELECT count(*), max(a + b) FROM %s p',
	'SELECT a, b FROM %s p ORDER BY a * b %% 1009, a, b LIMIT 3',
	'SELECT a, count(*) FROM %s p GROUP BY a ORDER BY 2, 1 LIMIT 3'
  )
{
	my $query = sprintf $consumer, "($pairs)";

	is(sql($query), sql(sprintf "SET gpuext.mode = off; $consumer", 'pairs'), 'pairs are consumed as they come');
	like(plan_of($query), qr/^(?!.*Fallback).*Gpu(Agg|Sort).*GpuFuzzyJoin/, 'on the device');
}

$node->stop;
done_testing();
