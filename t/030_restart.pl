# The columns in use are loaded again after a restart, with no query asking for them.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = new_server('restart', 'gpuext.warm_workers = 1', allows_streaming => 1);
my $file = $node->data_dir . '/gpuext.columns';
my $search = "SELECT count(*) FROM words WHERE levenshtein(upper(word), 'C4CA4238') <= 3";
my $cached =
  "SELECT string_agg(concat_ws(' ', relation, column_name, rows), ', ' ORDER BY relation::text, column_name) FROM gpuext_cache";

sub sql { return $node->safe_psql('postgres', $_[0]); }

sub is_cached
{
	my ($server, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($server->poll_query_until('postgres', $cached, $expected), $name);
}

sub replace_file
{
	open my $out, '>', $file or die $!;
	print $out $_[0];
	return close $out;
}

load_words($node, 40000);
sql('CREATE TABLE once AS TABLE words; VACUUM ANALYZE');
sql($search) for 1, 2;
my $words = sql($cached);
like($words, qr/^words upper\(word\) 40000/, 'an expression is cached');
sql('SELECT sum(id) FROM once');

usleep(100_000) until -e $file or time - $^T > $PostgreSQL::Test::Utils::timeout_default;
like(slurp_file($file), qr/\Agpuext columns, format 1\n/, 'the file is written while the server runs');
$node->stop('immediate');
$node->start;
is_cached($node, $words, 'it is back after a crash, and what one statement has read is not');
like(sql("EXPLAIN ANALYZE $search"), qr/Rows Cached: 40000.*Rows Streamed: 0/s, 'a query uses it');
is_same($node, $search, 'and gets the right answer');

my $service = sql("SELECT service_pid FROM gpuext_devices WHERE device = 'cpu'");
kill 'KILL', $service;
$node->poll_query_until('postgres', "SELECT service_pid <> $service FROM gpuext_devices WHERE device = 'cpu'") or die;
is_cached($node, $words, 'it is back after a restart of the service');

$node->backup('copy');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'copy', has_streaming => 1);
$standby->start;
is_cached($standby, $words, 'a standby loads it');
$standby->promote;
is($standby->safe_psql('postgres', $cached), $words, 'and has it when promoted');
$standby->stop;

# A shutdown writes what has just changed.
sql('CREATE TABLE dropped AS TABLE words; CREATE TABLE altered AS TABLE words; VACUUM ANALYZE');
sql("SELECT sum(id) FROM $_") for qw(once dropped dropped altered altered once);
sql("SELECT gpuext_evict('words')");
$node->stop;
my $saved = slurp_file($file);
$node->start;
my $sums = 'altered id 40000, dropped id 40000, once id 40000';
is_cached($node, $sums, 'an evicted table is forgotten');

sql('DROP TABLE dropped; ALTER TABLE altered ALTER id TYPE text');
$node->stop;
replace_file($saved);
my $position = -s $node->logfile;
$node->start;
is_cached($node, 'once id 40000', 'tables that have been dropped or altered are passed over');
is_not_logged($node, qr/ERROR|gpuext ignores/, 'in silence', $position);

my $other = new_server('other', 'gpuext.warm_workers = 1');
load_words($other, 40000);
$other->safe_psql('postgres', $search) for 1, 2;
$other->poll_query_until('postgres', "SELECT size > 0 FROM pg_stat_file('gpuext.columns', true)") or die;
$other->stop;

for (
	[ 'cut short', substr($saved, 0, 200), 'is damaged' ],
	[ 'changed', $saved =~ s/:varattno 1/:varattno 2/r, 'is damaged' ],
	[ 'empty', '', 'is damaged' ],
	[ 'newer', $saved =~ s/format 1/format 2/r, 'is from a later release' ],
	[ 'foreign', slurp_file($other->data_dir . '/gpuext.columns'), 'is of another cluster' ]
  )
{
	my ($name, $text, $problem) = @$_;

	$node->stop;
	replace_file($text);
	$position = -s $node->logfile;
	$node->start;
	$node->wait_for_log(qr/gpuext ignores the columns that it has remembered: file "gpuext.columns" $problem/,
		$position);
	is(sql($cached), '', "a file that is $name is reported and ignored");
}
is_same($node, $search, 'queries work as before');

$node->stop;

# Several sets of one table, of which one has lost its column.
my $sets = new_server('sets', 'gpuext.warm_workers = 1');
$sets->safe_psql(
	'postgres', q{
	CREATE EXTENSION gpuext;
	CREATE TABLE wide AS SELECT i AS a, i AS b, i AS c, i AS d, i AS lost FROM generate_series(1, 60000) i;
	VACUUM ANALYZE}
);
$sets->safe_psql('postgres', "SELECT sum($_) FROM wide; SELECT sum($_) FROM wide")
  for 'lost', 'a', 'a + b', 'c + a', 'd';
$sets->safe_psql('postgres', 'ALTER TABLE wide DROP lost');
$sets->stop;
unlink $sets->data_dir . '/pg_stat/pgstat.stat' or die $!;
$sets->start;
is_cached($sets, join(', ', map { "wide $_ 60000" } qw(a b c d)), 'the sets of a table are all back');
$sets->poll_query_until('postgres', 'SELECT heap_blks_read > 0 FROM pg_statio_user_tables') or die;
$sets->poll_query_until('postgres', "SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'gpuext warmer'")
  or die;
is(
	$sets->safe_psql(
		'postgres',
		'SELECT (heap_blks_read + heap_blks_hit) * 8192 / pg_relation_size(relid) FROM pg_statio_user_tables'
	),
	1,
	'from one reading'
);
$sets->stop;

done_testing();
