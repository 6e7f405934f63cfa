# Queries that need much memory take turns, and nothing else waits for them.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use JSON::PP;
use Test::More;

my $node = new_server('users', "gpuext.work_memory = 12MB\nmax_parallel_workers_per_gather = 0");
my $large = 'SELECT id FROM words ORDER BY word, id';
my $small = 'SELECT id FROM few ORDER BY word, id';
my $gated = 'SELECT id FROM (SELECT gate(id) AS id, word FROM words OFFSET 0) s ORDER BY word, id';

sub start
{
	my ($script) = @_;
	my %session = (in => $script, out => '');

	$session{process} =
	  IPC::Run::start([ 'psql', '-XqAt', '-d', $node->connstr('postgres') ], \$session{in}, \$session{out}, '2>&1');
	$session{process}->pump while length $session{in};
	return \%session;
}

sub wait_for
{
	my ($condition) = @_;

	$node->poll_query_until('postgres', "SELECT bool_or($condition) FROM pg_stat_activity") or die "never: $condition";
	return;
}

sub waited_ms
{
	my ($plan) = @_;

	die 'it did not run on a device' if !$plan->{Device} || $plan->{Fallback};
	return $plan->{'Waited for Memory'} // 0;
}

load_words($node, 200_000);
$node->safe_psql(
	'postgres', q{
	CREATE TABLE few AS SELECT * FROM words LIMIT 500;
	VACUUM ANALYZE few;
	CREATE FUNCTION gate(id int) RETURNS int LANGUAGE plpgsql STABLE AS
		'BEGIN IF id = 1 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN id; END'}
);
cmp_ok(waited_ms(scan_of($node, $large)), '<', 1000, 'a large sort that is alone starts at once');

# This sort has its turn, and stops at its first row until the gate opens.
my $keeper = start("SELECT pg_advisory_lock(1);\n");
wait_for("state = 'idle' AND query LIKE '%pg_advisory_lock(1)%'");
my $holder = start("SELECT count(*) FROM ($gated) s;\n");
wait_for("wait_event = 'advisory'");

cmp_ok(waited_ms(scan_of($node, $small)), '<', 1000, 'a small sort does not wait for it');
is_same($node, $search, 'nor does a search');
like(
	($node->psql('postgres', "SET statement_timeout = '200ms'; $large"))[2],
	qr/statement timeout/,
	'a large one that waits can be cancelled'
);
cmp_ok(waited_ms(scan_of($node, $large)), '>=', 2000, 'and starts anyway in the end, as it might hold the lock');

my $next = start("EXPLAIN (ANALYZE, FORMAT JSON) $large;\n");
wait_for("query LIKE 'EXPLAIN%' AND state = 'active' AND now() - query_start > '600 ms'");
$_->{process}->finish for $keeper, $holder, $next;
is($holder->{out}, "200000\n", 'the first sort ends');
cmp_ok(waited_ms(JSON::PP->new->decode($next->{out})->[0]{Plan}), '>', 50, 'and then the next has its turn');

my $cursor = start("BEGIN; DECLARE c CURSOR FOR $large; FETCH 1 FROM c;\n");
wait_for("state = 'idle in transaction' AND query LIKE 'FETCH%'");
cmp_ok(waited_ms(scan_of($node, $large)), '<', 1000, 'an open cursor keeps nobody waiting');
$cursor->{process}->finish;

$node->stop;
done_testing();
