# Parallel workers stream the blocks that cannot be cached, under the query's own snapshot.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use Test::More;

my $node = new_server('streamers', 'gpuext.load_workers = 2');
my $query = 'SELECT id % 5, count(*), sum(id), max(lower(word)) FROM %s GROUP BY 1 ORDER BY 1';

sub ask { return $node->safe_psql('postgres', $_[0]) }

# Runs the query with gpuext off and on, and then explains it, all after some statements and in their transaction.
sub check
{
	my ($name, $table, $before, $workers) = @_;
	my $own = $query =~ s/%s/$table/r;
	my ($expected, $got, $plan) = split /\n-\n/, ask(
		"BEGIN; $before; SET gpuext.mode = off; $own; SELECT '-'; SET gpuext.mode = always; $own; SELECT '-';
		EXPLAIN ANALYZE $own; ROLLBACK"
	);

	is($got, $expected, $name);
	like($plan, qr/GpuAgg(?!.*Fallback).*Rows Streamed: \d{5}/s, 'a device takes the rows');
	is($plan =~ /Loaders Launched: [12]/ ? 1 : 0, $workers, $workers ? 'from workers' : 'from the backend alone');
	return;
}

load_words($node, 80_000);
ask(
	'CREATE UNLOGGED TABLE loose WITH (fillfactor = 10) AS TABLE words; CREATE TABLE kept WITH (fillfactor = 10) AS TABLE words;
	VACUUM ANALYZE loose, kept; SELECT gpuext_prewarm($$kept$$)'
);

check('an unlogged table', 'loose', 'SELECT', 1);
check('with the rows that the transaction has written twice',
	'loose', 'UPDATE loose SET id = -id WHERE id % 3 = 0; SAVEPOINT s; DELETE FROM loose WHERE id % 2 = 0', 1);
check('in a serializable transaction', 'loose', 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', 1);
check('a table that is new', 'fresh', 'CREATE TABLE fresh WITH (fillfactor = 10) AS TABLE words; ANALYZE fresh', 1);
check('a cached table with unsettled blocks', 'kept', 'UPDATE kept SET id = -id WHERE id % 10 = 0 AND id > 9000', 1);
check('a temporary table', 'own', 'CREATE TEMP TABLE own WITH (fillfactor = 10) AS TABLE words; ANALYZE own', 0);
check('with a leader that only gathers', 'loose', 'SET parallel_leader_participation = off', 1);
check(
	'when a worker would refuse a setting', 'loose', 'CREATE TEXT SEARCH CONFIGURATION gone (COPY = simple);
	SET default_text_search_config = gone; DROP TEXT SEARCH CONFIGURATION gone', 0
);
check('when no worker can start', 'loose', 'SET max_parallel_workers = 0', 0);
is_same(
	$node,
	"SELECT id FROM loose ORDER BY levenshtein(word, 'c4ca4238'), id LIMIT 20",
	'a fuzzy scan still gets its rows in heap order'
);

# Queries that end early give their workers' queues back.
for my $milliseconds (map { 3 * $_ } 1 .. 12)
{
	$node->psql('postgres', "SET statement_timeout = $milliseconds; SELECT max(lower(word)) FROM loose");
}
check('after cancelled queries', 'loose', 'SET max_parallel_workers = 1', 1);

my $sum = ask('SET gpuext.mode = off; SELECT sum(id) FROM loose');
my ($pipelines, $fetched) = with_pipelines(
	$node,
	sub {
		ask('BEGIN; DECLARE c CURSOR FOR SELECT sum(id) FROM loose; DELETE FROM loose WHERE id > 9; FETCH c; ROLLBACK');
	}
);
is("$pipelines $fetched", "1 $sum", "a cursor's workers have its snapshot");

$node->stop;
done_testing();
