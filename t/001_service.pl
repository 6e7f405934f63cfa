# The service's life: start, failure, restart and stop.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use Test::More;
use Time::HiRes qw(sleep time);

my $node = new_server('service', 'restart_after_crash = on');
load_words($node, 200_000);

sub is_gone
{
	my ($pid) = @_;

	for (1 .. 500) { return 1 if !-e "/proc/$pid"; sleep 0.02; }
	return 0;
}

sub wait_for_new_service
{
	my ($old) = @_;

	return poll_through_restart($node, "SELECT service_pid <> $old FROM gpuext_devices WHERE device = 'cpu'");
}

is_same($node, $search, 'a search runs on the device');
my $pid = service_pid($node);
is((stat $node->data_dir . '/pg_stat_tmp/gpuext.sock')[2] & oct(77), 0, "only the server's user can reach the service");
is(scalar(grep { (readlink($_) // '') =~ m{/(base|global|pg_wal)/} } glob "/proc/$pid/fd/*"),
	0, 'the service holds no file of the server');

# Killed in the middle of a scan, with rows already returned.
my $started =
  $node->safe_psql('postgres', "SELECT backend_start FROM pg_stat_activity WHERE backend_type = 'checkpointer'");
my $all = "SELECT id, levenshtein(word, 'c4ca4238') FROM words";
my (undef, $rows, $messages) = $node->psql(
	'postgres', qq{
	BEGIN;
	DECLARE c CURSOR FOR $all;
	FETCH 1000 FROM c;
	\\! kill -9 $pid
	FETCH ALL FROM c;}
);
ok($rows eq $node->safe_psql('postgres', "SET gpuext.mode = off; $all"),
	'a scan finishes on core when the service dies');
like($messages, qr/GpuScan is tried again/, 'and says so');
ok(wait_for_new_service($pid), 'the service comes back');
is($node->safe_psql('postgres', "SELECT backend_start FROM pg_stat_activity WHERE backend_type = 'checkpointer'"),
	$started, 'the server did not restart');
is($node->safe_psql('postgres', 'SELECT DISTINCT service_restarts FROM gpuext_devices'), 1, 'the restart is counted');
is_same($node, $search, 'searches run on the new service');

# A stalled service does not hold up a cancel.
$pid = service_pid($node);
kill 'STOP', $pid;
my $before = time;
(undef, undef, $messages) = $node->psql('postgres', "SET statement_timeout = '200ms'; $search");
like($messages, qr/statement timeout/, 'waiting for a stalled service can be cancelled');
cmp_ok(time - $before, '<', 5, 'promptly');
kill 'CONT', $pid;
is_same($node, $search, 'the service carries on');

# Scans that end in an error leave nothing behind.
my $descriptors = () = glob "/proc/$pid/fd/*";
$node->psql('postgres', "SELECT 1 / (levenshtein(word, 'c4ca4238') - 8) FROM words;\n" x 50, on_error_stop => 0);
$node->safe_psql('postgres', "SELECT gpuext_evict('words')");
ok($node->poll_query_until('postgres', 'SELECT sum(cache_bytes) = 0 FROM gpuext_devices'),
	'failed scans hold no memory');
cmp_ok(scalar(() = glob "/proc/$pid/fd/*"), '<=', $descriptors + 16, 'nor descriptors');

# A crash reissues LSNs, so the cache must not outlive it.
$node->safe_psql('postgres', "SELECT gpuext_prewarm('words')");
$node->psql('postgres', "SELECT pg_backend_pid() AS pid \\gset\n\\setenv VICTIM :pid\n\\! kill -9 \$VICTIM\nSELECT 1");
ok(is_gone($pid), 'a crash restart ends the service');
ok(wait_for_new_service($pid), 'and starts another');
is($node->safe_psql('postgres', 'SELECT count(*) FROM gpuext_cache'), 0, 'with an empty cache');

for my $mode ('fast', 'immediate')
{
	$pid = service_pid($node);
	$node->stop($mode);
	ok(!-e "/proc/$pid", "the service is reaped before a $mode shutdown ends");
	$node->start;
}
$node->stop;
done_testing();
