# What a user without privileges can learn or change from another database or session.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use Test::More;

my $node = new_server('access', 'gpuext.warm_workers = 1');

sub sql { return $node->safe_psql($_[1] // 'postgres', $_[0]); }

sub connection
{
	my ($database, $options) = @_;

	return $node->connstr($database) . " user=tenant options='" . ($options // '') . "'";
}

# The output, or else the error.
sub as_tenant
{
	my ($query, $database, $options) = @_;
	my (undef, $output, $error) = $node->psql('', $query, connstr => connection($database // 'postgres', $options));

	return $error || $output;
}

# The copy's table has the same OID and file number, and other rows.
sql('CREATE ROLE tenant LOGIN; CREATE DATABASE first');
load_words($node, 2000, 'first');
sql('CREATE DATABASE copy TEMPLATE first OWNER tenant');
sql("UPDATE words SET word = 'c4ca4238' WHERE id = 2; VACUUM words; SELECT gpuext_prewarm('words')", 'first');
sql('ALTER TABLE words OWNER TO tenant', 'copy');

is(as_tenant('SELECT count(*) FROM gpuext_cache', 'copy'), 0, "another database's columns are not listed");
is(as_tenant("SELECT gpuext_evict('words')", 'copy'), 0, 'or evicted');
like(
	as_tenant("EXPLAIN ANALYZE $search", 'copy'),
	qr/GpuScan.*Rows Cached: 0\b/s,
	'or used for a table of the same number'
);
is_same($node, $search, 'which has its own rows', 'copy');
is(scan_of($node, $search, 'first')->{'Rows Cached'}, 2000, 'and leaves the other cached');

# A psql that is refused may be gone before a query could be written to it.
like(
	as_tenant('', 'copy', '-c gpuext.test_cache=trust_doubtful'),
	qr/permission denied to set parameter/,
	'a connection cannot bring a setting for tests'
);
like(as_tenant('', 'copy', '-c gpuext.work_memory=1'), qr/cannot be changed now/, 'or a limit');
like(
	as_tenant('ALTER DATABASE copy SET gpuext.test_cache = load_unsettled', 'copy'),
	qr/permission denied to set parameter/,
	"nor can a database's owner give one to its sessions and loaders"
);
like(as_tenant('ALTER DATABASE copy SET gpuext.host_memory = 1', 'copy'), qr/cannot be changed now/, 'or a limit');

like(
	as_tenant("SELECT pg_terminate_backend(service_pid) FROM gpuext_devices WHERE device = 'cpu'", 'copy'),
	qr/is not a PostgreSQL backend process/,
	'the service cannot be signalled'
);

# What the background loads for a restricted user is whole, and theirs only in part.
load_words($node, 40000);
sql(
	q{
	GRANT SELECT ON words TO tenant;
	ALTER TABLE words ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON words USING (id > 1)}
);
as_tenant("SELECT CASE WHEN random() < 0 THEN (SELECT sum(id) FROM ($search) s) END") for 1, 2;
ok($node->poll_query_until('postgres', 'SELECT min(rows) = 40000 FROM gpuext_cache'),
	'the background loads hidden rows too');
is(as_tenant('SELECT count(*) FROM gpuext_cache'), 0, 'which the user cannot see in the view');
like(as_tenant("EXPLAIN $search"), qr/GpuScan/, 'and whose scan');
is(as_tenant($search), as_tenant("SET gpuext.mode = off; $search"), 'leaves them out');
is_same($node, $search, 'unlike that of the owner');

# A join that takes minutes on any device.
sql(
	q{
	CREATE TABLE long AS SELECT id, repeat(md5(id::text), 7) AS word FROM generate_series(1, 200000) id;
	VACUUM ANALYZE long;
	GRANT SELECT ON long TO tenant}
);
my $endless = 'SELECT count(*) FROM long a JOIN long b ON levenshtein(a.word, b.word) <= 150';

# Which of a running join's figures its user sees.
sub progress_of
{
	my ($query) = @_;
	my $session =
	  IPC::Run::start([ 'psql', '-XqAt', '-d', connection('postgres'), '-c', $query ], '>&', \my $output);

	$node->poll_query_until('postgres', 'SELECT EXISTS (SELECT FROM gpuext_progress)') or die $output;
	my $seen =
	  as_tenant('SELECT num_nonnulls(rows_done, rows_total, pairs_found), percent IS NOT NULL FROM gpuext_progress');
	sql('SELECT pg_cancel_backend(pid) FROM gpuext_progress');
	$session->finish;
	$node->poll_query_until('postgres', 'SELECT NOT EXISTS (SELECT FROM gpuext_progress)') or die 'it goes on';
	return $seen;
}

is(progress_of($endless), '3|t', 'a user sees the progress of their own join');
sql(
	q{
	ALTER TABLE long ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON long USING (id > 1);
	CREATE FUNCTION long_rows() RETURNS SETOF long LANGUAGE sql STABLE AS 'TABLE long'}
);
is(progress_of($endless), '0|t', 'but no counts under row security');
is(progress_of($endless =~ s/long/long_rows()/gr), '0|t', 'also that of an inlined function');
sql("CREATE FUNCTION endless() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS '$endless'");
is(progress_of('SELECT endless()'), '0|t', "or for a query with another role's rights");

done_testing();
