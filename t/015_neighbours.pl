# gpuext beside PostgreSQL's own tools and modules.  GPUEXT_OLD_CONF and GPUEXT_OLD_BINDIR make pg_upgrade start from another release.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server('neighbours', "max_parallel_workers_per_gather = 0\npg_stat_statements.track_planning = on");
my $sums = 'SELECT a.id % 7, sum(b.id) FROM words a JOIN words b USING (id) GROUP BY 1 ORDER BY 1';
my $stored = q{
	CREATE VIEW near AS SELECT id FROM words WHERE word <~> 'c4ca4238' <= 3;
	CREATE MATERIALIZED VIEW pairs AS SELECT a.id, b.id AS other FROM words a JOIN words b ON a.id < 9 AND damerau_levenshtein(a.word, b.word) <= 4;
	CREATE INDEX ON words (jaro_winkler_similarity(word, 'abc'));
	CREATE VIEW watched AS SELECT device, available FROM gpuext_devices;
	ALTER DATABASE postgres SET gpuext.batch_rows = 5000};
my $contents = "SELECT (SELECT sum(id) FROM near), sum(id * other), (SELECT count(*) FROM watched) FROM pairs";

sub ask { return $node->safe_psql('postgres', $_[0]) }

load_words($node, 30_000);
ask("$stored; CREATE EXTENSION pg_stat_statements");
my $expected = ask("SET gpuext.mode = off; $contents");

for my $libraries ('gpuext, pg_stat_statements, auto_explain', 'auto_explain, pg_stat_statements, gpuext')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	ask('SELECT pg_stat_statements_reset()');
	ask("$sums; $sums; $search");
	is(
		ask(q{SELECT calls, plans, rows FROM pg_stat_statements WHERE query ~ '^SELECT (a.id|id, word)' ORDER BY 1}),
		"1|1|@{[ scalar split /\n/, ask($search) ]}\n2|2|14",
		"pg_stat_statements counts each statement once, with $libraries"
	);
	for my $options ('',
		'SET auto_explain.log_analyze = on; SET auto_explain.log_buffers = on; SET auto_explain.log_verbose = on; SET auto_explain.log_format = json;'
	  )
	{
		my (undef, $rows, $plans) = $node->psql('postgres',
			"SET client_min_messages = log; SET auto_explain.log_min_duration = 0; $options $sums; $search");

		ok(
			$rows eq ask("SET gpuext.mode = off; $sums; $search")
			  && $plans =~ /GpuAgg.*GpuHashJoin.*Device Filter/s
			  && ($plans =~ /Rows Cached/) == ($options ne ''),
			'auto_explain shows the nodes'
		) or diag $plans;
	}

	# A function that claims to be stable ends the service, so that the statement is run twice.
	my (undef, $rows, $messages) = $node->psql(
		'postgres', qq{
		CREATE FUNCTION pg_temp.kill() RETURNS void LANGUAGE plpgsql AS \$\$ BEGIN COPY (SELECT) TO PROGRAM 'kill -9 @{[ service_pid($node) ]}; cat'; END \$\$;
		CREATE FUNCTION pg_temp.kill_at(id int) RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN IF id = 1 THEN PERFORM pg_temp.kill(); END IF; RETURN id; END';
		SET auto_explain.log_min_duration = 0;
		SELECT array_length(array_agg(pg_temp.kill_at(id)), 1) FROM (SELECT id FROM words ORDER BY id) w;
		SELECT calls, rows FROM pg_stat_statements WHERE query ^@ 'SELECT array_length'}
	);
	is(
		"$rows " . ($messages =~ /the statement is tried again/),
		"30000\n1|1 1",
		'a statement that is repeated counts once'
	) or diag $messages;
}

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'pg_dump');
ask('CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'restored', $dump ], 'pg_restore');
is($node->safe_psql('restored', $contents), $expected, 'restores what was built on gpuext');
is_same($node, $sums, 'which is offloaded there', 'restored');

# A session has a cursor and a plan from before.
my $session = $node->background_psql('restored');
$session->query_safe(
	"PREPARE sums AS $sums; EXECUTE sums; BEGIN; DECLARE kept CURSOR FOR SELECT id FROM pairs ORDER BY other, id; MOVE 1 FROM kept"
);
like($session->query_safe('EXPLAIN EXECUTE sums'), qr/GpuAgg/, 'a kept plan is offloaded');
$session->query_safe('COMMIT');
$node->safe_psql('restored', 'SET client_min_messages = warning; DROP EXTENSION gpuext CASCADE');
is($node->safe_psql('restored', "SELECT count(*) FROM pg_proc WHERE probin LIKE '%gpuext'"),
	0, 'DROP EXTENSION leaves nothing');
unlike($session->query_safe('EXPLAIN EXECUTE sums'), qr/Gpu/, 'and the plan is a stock one again');
is($session->query_safe('EXECUTE sums'), ask($sums), 'with the same rows');
$node->safe_psql('restored', 'CREATE EXTENSION gpuext');
like($session->query_safe('EXPLAIN EXECUTE sums'), qr/GpuAgg/, 'until it is created again');
$session->quit;
$node->stop;

# pg_upgrade would start the servers without AddressSanitizer, and does not follow extension_control_path.
if ($ENV{ASAN_OPTIONS} || ($ENV{GPUEXT_CONF} && slurp_file($ENV{GPUEXT_CONF}) =~ /extension_control_path/))
{
	done_testing();
	exit;
}

# pg_upgrade keeps relation files' numbers and restarts the servers several times.
my $old = $node;
if ($ENV{GPUEXT_OLD_BINDIR})
{
	local $ENV{GPUEXT_CONF} = $ENV{GPUEXT_OLD_CONF};
	local $ENV{PATH} = "$ENV{GPUEXT_OLD_BINDIR}:$ENV{PATH}";

	$old = new_server('old', '', extra => [ '--encoding=UTF8', '--no-locale', '--data-checksums' ]);
	load_words($old, 30_000);
	$old->safe_psql('postgres', $stored);
	$old->stop;
}
my $new = new_server(
	'new',
	"shared_preload_libraries = 'gpuext, pg_stat_statements'",
	$ENV{GPUEXT_OLD_BINDIR} ? (extra => [ '--encoding=UTF8', '--no-locale', '--data-checksums' ]) : ()
);
my ($bindir) = run_command([ 'pg_config', '--bindir' ]);
$new->stop;
chdir $new->basedir or die;
command_ok(
	[
		'pg_upgrade', '--no-sync', '-d', $old->data_dir, '-D', $new->data_dir, '-b', $ENV{GPUEXT_OLD_BINDIR} // $bindir,
		'-B', $bindir, '-s', $new->host, '-p', $old->port, '-P', $new->port
	],
	'pg_upgrade'
);
chdir '/';
$new->start;
is($new->safe_psql('postgres', "$contents; SHOW gpuext.batch_rows"),
	"$expected\n5000", 'keeps what was built on gpuext');
is_same($new, $_, 'which is offloaded afterwards') for $search, $sums;
$new->stop;
done_testing();
