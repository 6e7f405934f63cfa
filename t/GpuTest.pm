# Helpers for the TAP tests.
package GpuTest;

use strict;
use warnings;
use Exporter 'import';
use IPC::Run;
use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

our @EXPORT = qw(new_server load_words scan_of is_same is_not_logged count_pipelines with_pipelines service_pid
  take_gpu_memory reload_with poll_through_restart $search $slowness);

our $search = "SELECT id, word FROM words WHERE levenshtein(word, 'c4ca4238') <= 3";

# Time limits are so many times longer.
our $slowness = $ENV{GPUEXT_SANITIZED} ? 10 : 1;

# A running server with gpuext.  GPUEXT_CONF names settings that find a build that is not installed.
sub new_server
{
	my ($name, $settings, %init) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => [ '--encoding=UTF8', '--no-locale' ], %init);
	$node->append_conf('postgresql.conf', slurp_file($ENV{GPUEXT_CONF})) if $ENV{GPUEXT_CONF};
	$node->append_conf(
		'postgresql.conf',
		join "\n",
		"shared_preload_libraries = 'gpuext'",
		'gpuext.mode = always',
		'gpuext.device = ' . ($ENV{GPUEXT_DEVICE} // 'auto'),
		'autovacuum = off',
		'gpuext.warm_workers = 0',
		'gpuext.feedback = off',
		'jit = off',
		'synchronize_seqscans = off',
		'log_statement = none',
		'shared_buffers = 32MB',
		$settings // ''
	);
	$node->start;
	return $node;
}

sub load_words
{
	my ($node, $rows, $database) = @_;

	$node->safe_psql(
		$database // 'postgres', qq{
		CREATE EXTENSION IF NOT EXISTS gpuext;
		CREATE EXTENSION IF NOT EXISTS fuzzystrmatch;
		CREATE TABLE words AS SELECT i AS id, left(md5(i::text), 8) AS word FROM generate_series(1, $rows) i;
		VACUUM (FREEZE, ANALYZE) words}
	);
	return;
}

sub find_scan
{
	my ($plan) = @_;

	return $plan if ($plan->{'Custom Plan Provider'} // '') =~ /^Gpu/;
	my ($found) = grep { defined } map { find_scan($_) } @{ $plan->{Plans} // [] };
	return $found;
}

# The topmost Gpu node of EXPLAIN ANALYZE, or undef.
sub scan_of
{
	my ($node, $query, $database) = @_;
	my $json = $node->safe_psql($database // 'postgres', "EXPLAIN (ANALYZE, FORMAT JSON) $query");

	return find_scan(JSON::PP->new->decode($json)->[0]{Plan});
}

# Passes if the query has stock's rows, has some, and runs wholly on a device.
sub is_same
{
	my ($node, $query, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$database //= 'postgres';

	my $expected = $node->safe_psql($database, "SET gpuext.mode = off; $query");
	my $got = $node->safe_psql($database, $query);
	my $scan = scan_of($node, $query, $database);
	my $where = !$scan ? 'no Gpu node' : $scan->{Fallback} // 'on a device';

	return is("$where: $got", 'on a device: ' . ($expected eq '' ? 'some rows' : $expected), $name);
}

# Passes if no line of the server's log matches, from an offset if given.  Those that do are named in the test's own line.
sub is_not_logged
{
	my ($node, $pattern, $name, $offset) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @lines = grep { /$pattern/ } split /\n/, slurp_file($node->logfile, $offset);

	return is(scalar @lines, 0, join ' | ', $name, grep { defined } @lines[ 0 .. 4 ]);
}

sub count_pipelines
{
	my ($node) = @_;

	return $node->safe_psql('postgres', 'SELECT sum(pipelines) FROM gpuext_stat()');
}

# Runs some code, and returns its result after the number of pipelines that it started.
sub with_pipelines
{
	my ($node, $code) = @_;
	my $before = count_pipelines($node);
	my @result = $code->();

	return (count_pipelines($node) - $before, @result);
}

sub service_pid
{
	my ($node) = @_;

	return $node->safe_psql('postgres', "SELECT service_pid FROM gpuext_devices WHERE device = 'cpu'");
}

# Waits until a query is true.  poll_query_until() pipes it to psql, and can die if that is refused and exits first.
sub poll_through_restart
{
	my ($node, $query) = @_;

	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
	{
		my ($answer) = run_command([ 'psql', '-XAtc', $query, $node->connstr('postgres') ]);

		return 1 if $answer eq 't';
		sleep 0.1;
	}
	diag "never true: $query";
	return 0;
}

# Changes settings by a reload, and waits until the cpu device's row of gpuext_devices meets a condition.
sub reload_with
{
	my ($node, $settings, $condition) = @_;

	$node->append_conf('postgresql.conf', $settings);
	$node->reload;
	return $node->poll_query_until('postgres', "SELECT $condition FROM gpuext_devices WHERE device = 'cpu'");
}

# Starts a program that has all of the card's memory but so many megabytes, until its finish() is called.
sub take_gpu_memory
{
	my ($left) = @_;
	my ($in, $out) = ('', '');
	my $program = q{
import ctypes as c, sys
cuda, context, free = c.CDLL('libcuda.so.1'), c.c_void_p(), c.c_size_t()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemGetInfo_v2(c.byref(free), c.byref(c.c_size_t()))
size = free.value - (int(sys.argv[1]) << 20)
while cuda.cuMemAlloc_v2(c.byref(c.c_uint64()), c.c_size_t(size)):
    size -= 1 << 20
print()
sys.stdin.read()};
	my $other = IPC::Run::start([ 'python3', '-uc', $program, $left ], \$in, \$out);

	$other->pump until $out =~ /\n/;
	return $other;
}

1;
