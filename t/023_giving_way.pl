# The background loader and its helpers make no command of a user fail or wait.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my $primary = new_server(
	'primary', q{
	gpuext.warm_workers = 2
	max_parallel_workers_per_gather = 0
	max_standby_streaming_delay = -1}, allows_streaming => 1
);

# A loader gives way within 50 ms.  This is for a loaded machine, and far less than a range takes.
my $patience = $slowness;

# The table has three ranges, each of which takes many seconds to load.  One value would take seconds by itself.
$primary->safe_psql('postgres', 'CREATE DATABASE shop');
$primary->safe_psql(
	'shop', q{
	CREATE EXTENSION gpuext;
	CREATE EXTENSION unaccent;
	CREATE TABLE source AS SELECT repeat('Lorem Ipsum é ', 8000) AS body;
	CREATE TABLE docs (id int, body text) WITH (fillfactor = 20);
	INSERT INTO docs SELECT i, CASE i WHEN 1 THEN repeat('é', 20000000) ELSE body END FROM generate_series(1, 5000) i, source;
	CREATE TABLE other AS SELECT generate_series(1, 1000) AS id}
);
$primary->safe_psql('shop', 'VACUUM ANALYZE docs');
$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;

my $loaders = "pg_stat_activity WHERE query = 'gpuext: load docs' AND state = 'active'";
my $round = 0;

# Returns once a loader is at work on a new expression.  The query itself reads no row.
sub start_loader
{
	my ($node) = @_;
	my $slow = 'unaccent(' x 8 . 'body || ' . ++$round . '::text' . ')' x 8;
	my $query = "SELECT CASE WHEN random() < 0 THEN (SELECT count(*) FROM docs WHERE $slow LIKE '%12%') END";

	$node->safe_psql('shop', "SELECT gpuext_evict('docs'); $query; $query");
	$node->poll_query_until('postgres', "SELECT count(*) > 0 FROM $loaders") or die 'no loader started';
	return;
}

sub stop_loaders
{
	my ($node) = @_;

	$node->safe_psql('shop', "SELECT gpuext_evict('docs')");
	$node->poll_query_until('postgres', "SELECT count(*) = 0 FROM $loaders") or die 'a loader goes on';
	return;
}

# Passes if the code returns no error, soon, and the loader that was at work has gone.
sub gives_way
{
	my ($node, $name, $code) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	start_loader($node);
	my $pids = $node->safe_psql('postgres', "SELECT array_agg(pid) FROM $loaders");
	my $started = time;
	my $error = $code->();
	my $seconds = time - $started;
	my $is_gone = 'f';

	$is_gone = $node->safe_psql('postgres', "SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = ANY ('$pids')")
	  while $is_gone eq 'f' && time < $started + 4 * $patience;
	note sprintf '%s: %.0f ms', $name, $seconds * 1000;
	return is($error || ($seconds > 4 * $patience ? 'slow' : $is_gone eq 'f' ? 'still loading' : ''), '', $name);
}

sub error_of { return ($primary->psql($_[1] // 'shop', $_[0]))[2]; }

my $toast = $primary->safe_psql('shop', "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'docs'");
my $timeout = "SET lock_timeout = '${patience}s';";

for my $command (
	'BEGIN; LOCK docs NOWAIT; COMMIT',
	"SET lock_timeout = '1ms'; ALTER TABLE docs ADD first int",
	"$timeout ALTER TABLE docs ADD second int",
	"$timeout VACUUM FULL $toast",
	"$timeout CREATE INDEX CONCURRENTLY ON other (id)"
  )
{
	gives_way($primary, $command =~ s/_\d+$//r, sub { error_of($command) });
}
gives_way($primary, 'CREATE DATABASE', sub { error_of('CREATE DATABASE copied TEMPLATE shop', 'postgres') });

$primary->safe_psql('shop',
	'INSERT INTO docs SELECT 0, body FROM source, generate_series(1, 50); DELETE FROM docs WHERE id = 0');
my $size = $primary->safe_psql('shop', "SELECT pg_relation_size('docs')");
gives_way($primary, 'VACUUM', sub { error_of('VACUUM docs') });
cmp_ok($primary->safe_psql('shop', "SELECT pg_relation_size('docs')"), '<', $size, 'which truncates the table');

# A loader's snapshot on the primary would keep VACUUM from removing anything for the standby to replay.
stop_loaders($primary);

# Replay would wait for ever for the loader's lock, and then for its snapshot.
for my $command ('BEGIN; LOCK docs; COMMIT', 'DELETE FROM other; VACUUM (TRUNCATE off) other')
{
	$primary->wait_for_catchup($standby);
	gives_way(
		$standby,
		"the replay of $command",
		sub {
			$primary->safe_psql('shop', "$command; INSERT INTO other VALUES (0)");
			$primary->wait_for_catchup($standby);
			return '';
		}
	);
}

# PostgreSQL logs each worker that a shutdown ends.
stop_loaders($standby);
$standby->stop;

# A statement that fails does not keep loaders away.
like(error_of('BEGIN; LOCK missing NOWAIT'), qr/does not exist/, 'after a NOWAIT that has failed');
gives_way($primary, 'loaders start, and give way again', sub { error_of('DROP DATABASE shop', 'postgres') });

my $blocker = $primary->background_psql('postgres');
my $connecting = "pg_locks WHERE classid = 'pg_database'::regclass AND mode = 'RowExclusiveLock' AND NOT granted";

# Commits the blocker's transaction once a new loader waits to connect.  Passes if that loader then exits.
sub leaves_after_commit
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$primary->poll_query_until('postgres', "SELECT count(*) > 0 FROM $connecting") or die 'no loader tries to connect';
	my @pids = split /\n/, $primary->safe_psql('postgres', "SELECT pid FROM $connecting");
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	$blocker->query_safe('COMMIT');
	sleep 0.01 while kill(0, @pids) && time < $deadline;
	return ok(@pids && !kill(0, @pids), $name);
}

$primary->safe_psql('postgres', 'CREATE DATABASE shop TEMPLATE copied');
start_loader($primary);
$blocker->query_safe('BEGIN; ALTER DATABASE shop ALLOW_CONNECTIONS false; ALTER DATABASE shop RENAME TO closed');
leaves_after_commit('a loader finds its database closed');

# DROP DATABASE waits for this catalog with the database locked.
$primary->safe_psql('postgres', 'ALTER DATABASE copied RENAME TO shop');
start_loader($primary);
$blocker->query_safe('BEGIN; LOCK pg_shdescription');
my $drop = IPC::Run::start([ 'psql', '-Xqc', 'DROP DATABASE shop', $primary->connstr('postgres') ]);
leaves_after_commit('a loader finds its database dropped');
ok($drop->finish, 'and does not hinder that');
$blocker->quit;

$primary->stop;

# A shutdown also ends a session whose client has only just left.  Its lines have the client's name, and a worker's none.
my $expected = qr/"missing"|walreceiver|$ENV{PGAPPNAME} FATAL: +terminating connection due to administrator/;
my $complaint = qr/^(?!.*$expected).*(ERROR|FATAL|WARNING|gpuext (warmer|loader)" .*exit code 1)/;
is_not_logged($_, $complaint, 'no worker complained') for $primary, $standby;
done_testing();
