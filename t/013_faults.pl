# A service that dies, stalls or fails costs no query its answer, and the server nothing.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my $on_gpu = ($ENV{GPUEXT_DEVICE} // '') eq 'cuda';
my $node =
  new_server('faults', "restart_after_crash = on\nmax_parallel_workers_per_gather = 0\ngpuext.gpu_idle_time = 0");

sub ask { return $node->safe_psql('postgres', $_[0]) }
sub stock { return ask("SET gpuext.mode = off; $_[0]") }
sub health { return ask("SELECT $_[0] FROM gpuext_devices WHERE device = 'cuda:0'") }

sub comes_true
{
	return poll_through_restart($node, "SELECT $_[0] FROM gpuext_devices WHERE device = 'cuda:0'");
}

# The rows, and then the messages.
sub attempt
{
	my (undef, $rows, $messages) = $node->psql('postgres', "\\set VERBOSITY verbose\n$_[0]");

	return ($rows, $messages);
}

# The supervisor forgets earlier failures, and so its pauses stay short.
sub start_afresh
{
	$node->restart;
	comes_true('service_pid IS NOT NULL');
	return;
}

# kill_at() lies about being stable, so that a query can end the service at a row of its choice.  It does so once.
load_words($node, 60_000);
ask(
	q{
	CREATE SEQUENCE kills;
	CREATE FUNCTION signal_service(signal text) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF nextval('kills') = 1 THEN
			EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L',
						   format('kill -%s %s; sleep 0.1', signal, (SELECT max(service_pid) FROM gpuext_devices())));
		END IF;
	END $$;
	CREATE FUNCTION kill_at(id int, wanted int, signal text DEFAULT 'KILL') RETURNS int LANGUAGE plpgsql STABLE AS $$
	BEGIN
		IF id = wanted AND current_setting('gpuext.mode') <> 'off' THEN PERFORM signal_service(signal); END IF;
		RETURN id;
	END $$}
);

# Passes if the query has stock's rows, is tried again, and then has a device run it.
sub survives
{
	my ($name, $query, $message, $settings) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($rows, $messages) = attempt("ALTER SEQUENCE kills RESTART; @{[ $settings // '' ]} $query");
	my $runs = ask('SELECT sum(scans + pipelines) FROM gpuext_stat()');

	return ok($rows eq stock($query) && $messages =~ $message && $messages !~ /without its device/ && $runs > 0, $name)
	  || diag "$runs runs: $messages";
}

# The scan takes several replies, as the backend asks for one ahead.
ask('CREATE TABLE longer AS SELECT id, word FROM words, generate_series(1, 5)');
ask('VACUUM (FREEZE, ANALYZE) longer');
my $scan = "SELECT kill_at(id, 500), levenshtein(word, 'c4ca4238') FROM longer";
my $sums = 'SELECT id % 7, sum(id) FROM (SELECT kill_at(id, 9000) AS id FROM words OFFSET 0) w GROUP BY 1 ORDER BY 1';
my $halfway =
  'SELECT md5(string_agg(kill_at(id, 1)::text, word)) FROM (SELECT id, word FROM words ORDER BY id, word) w';

my $started = ask('SELECT min(backend_start) FROM pg_stat_activity');
survives('kill -9: a scan goes on after the rows that it has returned',
	$scan, qr/GpuScan is tried again: the connection/);
survives('a chain reads its inputs again', $sums, qr/GpuSort is tried again/);
survives('a statement whose chain is halfway is repeated', $halfway, qr/the statement is tried again/);
is(ask('SELECT min(backend_start) FROM pg_stat_activity'), $started, 'the server did not restart');
like(
	health('service_restarts, last_failure, now() > last_failure_at'),
	qr/^3\|.*signal 9.*\|t$/,
	'gpuext_devices says what happened'
);
like(slurp_file($node->logfile), qr/gpuext service stopped: .*signal 9/, 'and so does the log');

start_afresh();
my ($rows, $messages) =
  attempt("ALTER SEQUENCE kills RESTART; CREATE TABLE made AS $halfway;\n\\echo :ROW_COUNT\nTABLE made");
is("$rows " . ($messages =~ /tried again/), "1\n" . stock($halfway) . ' 1',
	'a repeated statement fills its table once');
for ([ 'its client has rows', 'SELECT kill_at(id, 1) FROM (SELECT id FROM words ORDER BY id OFFSET 0) w' ],
	[ 'it is volatile', $halfway =~ s/SELECT/SELECT random(),/r ])
{
	($rows, $messages) = attempt("ALTER SEQUENCE kills RESTART; $_->[1]");
	like(
		$messages,
		qr/^[^\n]*ERROR:  58000: GpuSort could not go on after returning rows(?!.*(ERROR|WARNING))/s,
		"one clear error if $_->[0]"
	);
}
is_same($node, $search, 'the next query is offloaded');

# Under auto, a query that PostgreSQL does sooner does not wait for the service.
my $pid = service_pid($node);
($rows, $messages) = attempt(
	"SET gpuext.mode = auto; SET client_min_messages = log; PREPARE s AS $search; EXECUTE s \\g /dev/null
	\\! kill -9 $pid; sleep 0.02
	EXECUTE s"
);
ok($rows eq stock($search) && $messages =~ /continues without its device/, 'a short query does not wait')
  or diag $messages;

my $all_pairs = 'SELECT count(*) FROM words a JOIN words b ON levenshtein(a.word, b.word) <= 1';
comes_true("service_pid <> $pid");
like(ask("SET gpuext.mode = auto;\n\\! kill -9 @{[ service_pid($node) ]}; sleep 0.1\nEXPLAIN $all_pairs"),
	qr/GpuFuzzyJoin/, 'a long one does, even to be planned');

# A service takes a while to give up a GPU, and until then its supervisor takes it for ready.
start_afresh();
for (
	[ "SET gpuext.mode = auto; EXPLAIN $all_pairs", qr/GpuFuzzyJoin/ ],
	[ "EXPLAIN $search", qr/GpuScan/ ],
	[ "SELECT gpuext_prewarm('words')", qr/^60000$/ ],
	[ "SELECT available FROM gpuext_devices WHERE device = 'cpu'", qr/^t$/ ]
  )
{
	$pid = service_pid($node);
	my ($supervisor) = slurp_file("/proc/$pid/status") =~ /^PPid:\s+(\d+)/m;

	kill 'STOP', $supervisor;
	kill 'KILL', $pid;
	my $later = IPC::Run::start([ 'sh', '-c', "sleep 0.4; kill -CONT $supervisor" ]);
	like(join('', attempt($_->[0])), $_->[1], 'a statement waits for a service whose end nobody has noticed yet');
	$later->finish;
}

start_afresh();
my $before = time;
survives('a stalled service is replaced', $sums =~ s/9000/9000, 'STOP'/r, qr/is tried again/);
is(health('last_failure'), 'it did not answer', 'which is on record');
note sprintf 'the query took %.1f s', time - $before;
for my $signal ('KILL', 'STOP')
{
	$pid = service_pid($node);
	$before = time;
	kill $signal, $pid;
	comes_true("service_pid <> $pid");
	note sprintf 'back after %.1f s', time - $before;
	cmp_ok(time - $before, '<', 5 * $slowness, "after SIG$signal the service is back within 5 s");
}

# On a GPU, a kernel traps and spoils the context.
start_afresh();
my $on_cpu = $on_gpu ? ' on the cpu device' : '';
my $join =
  'SELECT count(*), sum(a.id) FROM words a JOIN words b ON a.id < b.id AND a.id < 19 AND levenshtein(a.word, b.word) <= 3';
survives('a sticky error', $_, qr/is tried again$on_cpu: the device failed/, 'SET gpuext.test_fault = trap;')
  for $search, $join;
like(
	health('available::int, last_failure'),
	$on_gpu ? qr/^1\|the GPU failed: ./ : qr/the cpu device failed/,
	'is on record'
);
is_same($node, $join, 'and the device is used again');
survives(
	'a device that is stuck',
	$join,
	qr/is tried again$on_cpu: .* does not answer/,
	'SET gpuext.test_fault = hang;'
);
is(health('last_failure'), 'a device did not finish its work', 'is on record');
SKIP:
{
	skip 'there is no GPU', 2 if !$on_gpu;
	like(health('available, reason'), qr/^f\|it keeps failing/,
		'after three failures the service does without the GPU');
	like(
		ask("SET gpuext.device = auto; EXPLAIN ANALYZE $join"),
		qr/Device: cpu(?!.*Fallback)/s,
		'and the cpu device answers'
	);
}

start_afresh();
$pid = service_pid($node);
for my $query ($search, $join)
{
	($rows, $messages) = attempt("SET gpuext.test_fault = no_memory; $query");
	my $outcome = $on_gpu ? 'is tried again on the cpu device' : 'continues without its device';
	ok($rows eq stock($query) && $messages =~ /$outcome: .*out of memory/, 'an allocation fails') or diag $messages;
}
is(service_pid($node), $pid, 'which the service survives');

SKIP:
{
	skip 'a sanitizer needs more memory', 2 if $ENV{GPUEXT_SANITIZED};
	my $large =
	  'SELECT count(*) FROM (SELECT md5(word || part) FROM words, generate_series(1, 12) part ORDER BY 1 OFFSET 0) w';

	run_log([ 'prlimit', "--pid=$pid", '--data=1000000' ]);
	($rows, $messages) = attempt("SET gpuext.device = cpu; $large");
	is($rows, 720_000, 'the host has no more memory');
	like($messages, qr/tried again|without its device/, 'and the query says so');
}
is(
	slurp_file("/proc/@{[ service_pid($node) ]}/oom_score_adj"),
	slurp_file(
		"/proc/@{[ ask(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'}) ]}/oom_score_adj"),
	"the service does not volunteer for the OOM killer, as systemd would then stop the server"
);

SKIP:
{
	skip 'GPUEXT_TAKE_GPU is not set, and this would disturb other users of the card', 4
	  if !$on_gpu || !$ENV{GPUEXT_TAKE_GPU};
	start_afresh();
	my $other = take_gpu_memory(0);

	is((attempt("ALTER SEQUENCE kills RESTART 2; $_"))[0], stock($_), 'the GPU has no more memory')
	  for $search, $join, $sums;
	$other->finish;
	is(health('service_restarts'), 0, 'which the service survives');
}

start_afresh();
my $offset = -s $node->logfile;
for (1 .. 5)
{
	kill 'KILL', $pid = service_pid($node);
	comes_true("service_pid <> $pid");
}
is(
	join(' ', slurp_file($node->logfile, $offset) =~ /It restarts in (\d+) ms/g),
	'50 100 200 400 800',
	'a service that keeps failing is restarted ever later'
);

# The other end goes in the middle of a join that would take hours.
my $endless =
  'SELECT count(*) FROM words a, words b, words c WHERE levenshtein(a.word, b.word) < 9 AND b.id % 2 = c.id % 2 AND a.id + c.id < 0';

sub interrupt_with
{
	my ($action) = @_;
	my $client =
	  IPC::Run::start([ 'psql', '-Xc', $endless, $node->connstr('postgres') ], '>', \my $out, '2>', \my $err);

	$node->poll_query_until('postgres', 'SELECT sum(in_progress) > 0 FROM gpuext_devices')
	  or die 'the join did not start';
	$pid = service_pid($node);
	$action->(ask("SELECT pid FROM pg_stat_activity WHERE query = '$endless'"));
	$client->finish;
	return;
}

start_afresh();
interrupt_with(sub { ask("SELECT pg_terminate_backend($_[0])") });
ok(
	$node->poll_query_until('postgres', "SELECT sum(in_progress) = 0 AND max(service_pid) = $pid FROM gpuext_devices"),
	"a terminated backend's work ends"
);
interrupt_with(sub { kill 'KILL', $_[0] });
ok(comes_true("service_pid <> $pid") && !-e "/proc/$pid", 'so does that of one that is killed, with the crash restart');
interrupt_with(sub { $node->stop('immediate') });
ok(!-e "/proc/$pid", 'and all work at an immediate shutdown');

# A postmaster that is PID 1 inherits orphans, and takes their exit for a crash.
SKIP:
{
	my @namespace = qw(unshare --map-current-user --pid --fork --mount-proc --kill-child);
	my $log = $node->basedir . '/first.log';

	skip 'only pg_ctl starts a server under AddressSanitizer', 4 if $ENV{ASAN_OPTIONS};
	skip 'this user cannot make a PID namespace', 4 if !run_log([ @namespace, 'true' ]);
	my $server = IPC::Run::start([ @namespace, 'postgres', '-D', $node->data_dir ], '>', '/dev/null', '2>', $log);

	comes_true('service_pid IS NOT NULL');
	like(slurp_file($node->data_dir . '/postmaster.pid'), qr/^1\n/, 'the postmaster is PID 1');
	survives('and its service is killed', $sums, qr/is tried again/);
	$pid = service_pid($node);
	ask("COPY (SELECT WHERE false) TO PROGRAM 'kill \$(grep PPid /proc/$pid/status | cut -f2)'");
	ok(comes_true("service_pid <> $pid"), 'or its supervisor is ended');
	$node->psql('postgres', "COPY (SELECT WHERE false) TO PROGRAM 'kill -INT 1'");
	$server->finish;
	unlike(slurp_file($log), qr/terminating any other active/, 'without a crash restart');
}
done_testing();
