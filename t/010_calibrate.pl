# gpuext_calibrate(), its file, and the processor's energy counters.  Those are files that this test writes.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use POSIX ();
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my $powercap = PostgreSQL::Test::Utils::tempdir;
my $range = 70_000_000;
my %zones = ('0' => [ 'package-0', 40 ], '0:0' => [ 'core', 30 ], '0:1' => [ 'dram', 10 ]);

sub replace_file
{
	my ($path, $text) = @_;

	append_to_file("$path.new", $text);
	rename "$path.new", $path or die "could not rename $path: $!";
	return;
}

sub write_counters
{
	replace_file("$powercap/intel-rapl:$_/energy_uj", int(time * $zones{$_}[1] * 1e6) % $range . "\n") for keys %zones;
	return;
}

for my $zone (keys %zones)
{
	mkdir "$powercap/intel-rapl:$zone";
	replace_file("$powercap/intel-rapl:$zone/name", "$zones{$zone}[0]\n");
	replace_file("$powercap/intel-rapl:$zone/max_energy_range_uj", "$range\n");
}
write_counters();
my $parent = $$;
my $counter = fork // die "could not fork: $!";
if ($counter == 0)
{
	sleep 0.005, write_counters() while getppid == $parent;
	POSIX::_exit(0);
}

# The small cache keeps the trials' tables small.
local $ENV{GPUEXT_POWERCAP} = $powercap;
my $node = new_server('calibrate', "gpuext.host_memory = 32MB\nmax_parallel_workers_per_gather = 0");
my $file = $node->data_dir . '/gpuext.calibration';
my $measured = "SELECT string_agg(name || ' ' || value, ', ') FROM gpuext_rates WHERE source = 'measured'";
my $objects =
  'SELECT (SELECT count(*) FROM pg_class WHERE relpersistence <> \'t\'), (SELECT count(*) FROM pg_namespace WHERE nspname !~ \'temp\')';
my $join = 'SELECT a.id, b.id FROM words a JOIN words b USING (word)';

sub ask { return $node->safe_psql('postgres', $_[0]) }
sub messages { return ($node->psql('postgres', "\\set VERBOSITY verbose\n$_[0]", on_error_stop => 0))[2] }

load_words($node, 20_000);
is(ask($measured), '', 'nothing is measured at first');
my $objects_before = ask(
	qq{CREATE ROLE reader; CREATE TABLE audit (tag text);
	CREATE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (tg_tag); END';
	CREATE EVENT TRIGGER audited ON ddl_command_end EXECUTE FUNCTION note_ddl(); $objects}
);

like(messages('SET ROLE reader; SELECT gpuext_calibrate()'), qr/42501/, 'it needs a superuser');
like(messages('SET ROLE reader; SELECT gpuext_reset_calibration()'), qr/42501/, 'and so does resetting it');
like(messages('BEGIN READ ONLY; SELECT gpuext_calibrate()'), qr/25006/, 'and a transaction that may write');
like(
	messages(
		"SET statement_timeout = '700ms'; SELECT gpuext_calibrate(); RESET ALL; SELECT 1 / count(*) FROM gpuext_rates WHERE source = 'measured'"
	),
	qr/57014.*22012/s,
	'it can be cancelled, and then changes nothing'
);

my $started = time;
my (undef, $settings, $progress) = $node->psql('postgres',
	'CREATE TEMP TABLE terms (); SET enable_hashjoin = off; SELECT gpuext_calibrate(); SHOW gpuext.mode; SHOW search_path; SHOW enable_hashjoin'
);
cmp_ok(time - $started, '<', 60, 'it takes under a minute');
like($progress, qr/timing cpu on 2500 rows.*timing PostgreSQL.*measuring power.*calibrated in/s,
	'and reports progress');
is($settings, qq{\nalways\n"\$user", public\noff}, 'the session has its settings back');
is(ask($objects), $objects_before, 'no table is left');
ok($node->poll_query_until('postgres', "SELECT cache_bytes = 0 FROM gpuext_devices WHERE device = 'cpu'"),
	'and nothing in the cache');
is(
	ask(
		"SELECT count(*) FROM gpuext_rates WHERE source = 'measured' AND name IN ('core.tuple', 'core.cell', 'cpu.start', 'cpu.sort')"
	),
	4,
	'rates are measured'
);

# Of a package and its memory, but not of the cores in that package again.
is(ask("SELECT abs(value - 50) < 10, source FROM gpuext_rates WHERE name = 'watts.idle'"),
	't|measured', 'so is idle power');

# A busy machine can hold up the counters' writer for much of one sample.
ok($node->poll_query_until('postgres', "SELECT abs(watts - 50) < 15 FROM gpuext_devices WHERE device = 'cpu'"),
	'the view has the current watts');
cmp_ok(
	abs(
		ask(
			"SELECT measured_joules / extract(epoch FROM now() - pg_postmaster_start_time()) FROM gpuext_stat WHERE device = 'cpu'"
		) - 45
	),
	'<', 12,
	'and the joules, though the counters have wrapped around'
);
kill 'KILL', $counter;
waitpid $counter, 0;

my $rates = ask($measured);
my $text = slurp_file($file);
$node->restart;
is(ask($measured), $rates, 'a calibration survives a restart');

# The file of the first release that had one, but for this machine.
sub with_checksum
{
	my ($body) = @_;
	my $crc = 0xFFFFFFFF;

	for my $byte (unpack 'C*', $body)
	{
		$crc ^= $byte;
		$crc = $crc >> 1 ^ ($crc & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	}
	return sprintf "%schecksum %08x\n", $body, $crc ^ 0xFFFFFFFF;
}

sub restart_with
{
	replace_file($file, $_[0]);
	$node->restart;
	return;
}

my ($hardware) = $text =~ /^(hardware .*\n)/m;
my $head = "gpuext calibration, format 1\n$hardware";
restart_with(
	with_checksum(
		"${head}core.tuple 2e-08\nno.such_rate 1\n" . join '',
		map { "$_.product 1e-12\n$_.multiply 1e-15\n" } qw(cpu cuda)
	)
);
is(ask("SELECT round(value), source FROM gpuext_rates WHERE name = 'core.tuple'"), '20|measured', 'format 1 is read');
is(scan_of($node, $join)->{Algorithm}, 'sparse', 'a join is a product where that was measured to win');

for my $case (
	[ 'a changed digit', $text =~ s/(core\.tuple )(\d)/$1 . ($2 % 9 + 1)/er, 'is damaged' ],
	[ 'half of it', substr($text, 0, length($text) / 2), 'is damaged' ],
	[ 'an empty file', '', 'is damaged' ],
	[ 'a negative rate', with_checksum("${head}core.tuple -1\n"), 'is damaged' ],
	[
		'another machine',
		with_checksum($head =~ s/hardware /hardware Z80 /r . "core.tuple 1\n"),
		'is for other hardware'
	],
	[ 'a later format', $text =~ s/format 1/format 2/r, 'is from a later release' ]
  )
{
	my ($name, $contents, $problem) = @$case;
	my $logged = -s $node->logfile;

	restart_with($contents);
	my (undef, $found, $warning) = $node->psql('postgres', $measured);
	like("[$found] $warning", qr/^\[\] .*WARNING: .*ignores its calibration.*$problem/,
		"$name is reported and ignored");
	like(slurp_file($node->logfile, $logged), qr/LOG: .*ignores its calibration.*$problem/, 'in the log too');
}
is(scan_of($node, $join)->{Algorithm}, 'hash', 'the defaults then hold');

restart_with($text);
is(ask("SELECT gpuext_reset_calibration(); $measured") =~ s/\n//r, '', 'resetting it brings the defaults back');
ok(!-e $file, 'and removes the file');
$node->stop;
done_testing();
