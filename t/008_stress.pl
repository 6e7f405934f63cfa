# Readers compare gpuext with stock in one snapshot, under writes, vacuums, DDL, eviction and background loading.
#
# GPUEXT_STRESS_SECONDS, GPUEXT_STRESS_CLIENTS and GPUEXT_STRESS_SEED make a longer or another run.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $seconds = $ENV{GPUEXT_STRESS_SECONDS} // 10;
my $clients = $ENV{GPUEXT_STRESS_CLIENTS} // 6;
my $seed = $ENV{GPUEXT_STRESS_SEED} // 1;

# The cache is too small for all of the tables' columns.  Hints are logged, so they change page LSNs.
my $node = new_server(
	'stress', qq{
	gpuext.warm_workers = 2
	gpuext.host_memory = 2MB
	gpuext.gpu_memory = 1MB
	max_connections = @{[ $clients + 10 ]}
	max_parallel_workers_per_gather = 2
	min_parallel_table_scan_size = 1GB
	shared_buffers = 64MB
	wal_log_hints = on
	synchronous_commit = off
	deadlock_timeout = 100ms}, allows_streaming => 1
);

# "wide" has three ranges, and few rows to a block.
load_words($node, 0);
$node->safe_psql(
	'postgres', q{
	CREATE TABLE narrow (id int, word text, amount numeric(8,2)) WITH (fillfactor = 30);
	CREATE TABLE wide (LIKE narrow, filler text DEFAULT repeat('x', 300)) WITH (fillfactor = 10);
	INSERT INTO narrow SELECT i, left(md5(i::text), 4), i % 97 FROM generate_series(1, 8000) i;
	INSERT INTO wide SELECT i, left(md5(i::text), 4), i % 97 FROM generate_series(1, 9000) i;
	CREATE INDEX ON narrow (id);
	CREATE INDEX ON wide (id);
	VACUUM ANALYZE narrow, wide;

	CREATE FUNCTION table_of(n int) RETURNS text LANGUAGE sql RETURN CASE WHEN n % 8 = 0 THEN 'wide' ELSE 'narrow' END;

	CREATE FUNCTION compare(n int, rule text) RETURNS void LANGUAGE plpgsql AS $f$
	DECLARE
		query text := format((ARRAY[
			$$SELECT array_agg(id || word) FROM %I WHERE levenshtein(word, %L) <= 3$$,
			$$SELECT array_agg(id) FROM (SELECT id FROM %I ORDER BY levenshtein(word, %L), id LIMIT 500) nearest$$,
			$$SELECT sum(a.id::bigint * b.id), count(*) FROM %1$I a JOIN %1$I b USING (word)$$,
			$$SELECT array_agg(g) FROM (SELECT id %% 50, count(*), sum(amount), max(word) FROM %I GROUP BY 1 ORDER BY 1) g$$,
			$$SELECT md5(array_agg(s)::text) FROM (SELECT word, amount FROM %I ORDER BY word, amount) s$$,
			$$SELECT count(*), sum(a.id) FROM %I a JOIN (VALUES (%L), ('c4ca')) v (term) ON levenshtein(word, term) <= 3$$,
			$$SELECT count(*), sum(amount) FROM %I WHERE amount > 5$$])[1 + n % 7], table_of(n), left(md5(n::text), 4));
		plan json;
		ours record;
		stock record;
	BEGIN
		PERFORM set_config('gpuext.test_cache', coalesce(nullif(rule, 'any'), ('{normal,by_log,by_pages}'::text[])[1 + n % 3]), true);
		EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
		ASSERT plan::text ~ 'Gpu', 'no Gpu node in ' || query;
		EXECUTE query INTO ours;
		SET LOCAL gpuext.mode = off;
		EXECUTE query INTO stock;
		SET LOCAL gpuext.mode = always;
		ASSERT ours::text = stock::text, format('the answers differ: %s for %s in %s', right(ours::text, 99), right(stock::text, 99), query);
	END $f$;

	CREATE FUNCTION write(n int) RETURNS void LANGUAGE plpgsql SET gpuext.mode = off AS $f$
	BEGIN
		EXECUTE format((ARRAY[
			$$UPDATE %I SET word = left(md5(word), 4), amount = (amount + 7) %% 97 WHERE id = %s$$,
			$$UPDATE %I SET id = id + 1 WHERE id = %s$$,
			$$UPDATE %1$I SET amount = %2$s %% 97 WHERE id BETWEEN %2$s AND %2$s + 60$$,
			$$DELETE FROM %I WHERE id IN (%2$s, %2$s + 1)$$,
			$$INSERT INTO %I (id, word, amount) SELECT i, left(md5(i::text), 4), 50 FROM generate_series(%2$s, %2$s + 1) i$$,
			$$SELECT FROM %I WHERE id = %s FOR UPDATE$$,
			$$DELETE FROM %1$I WHERE ctid > (SELECT format('(%%s,0)', pg_relation_size(%1$L) / 8192 - 1)::tid)$$])[1 + n % 7],
			table_of(n), n % 8000);
	END $f$;

	CREATE FUNCTION alter_table(n int) RETURNS void LANGUAGE plpgsql SET gpuext.mode = off AS $f$
	BEGIN
		EXECUTE format((ARRAY[
			$$ALTER TABLE %I DROP amount, ADD amount numeric(8,2) DEFAULT %s %% 97$$,
			$$ALTER TABLE narrow ALTER word TYPE text USING reverse(word)$$,
			$$TRUNCATE narrow; INSERT INTO narrow (id, word, amount) SELECT i, left(md5((i + %2$s)::text), 4), i %% 97 FROM generate_series(1, 8000) i$$,
			$$CLUSTER narrow USING narrow_id_idx$$,
			$$ALTER TABLE %I ALTER word SET STATISTICS 50$$])[1 + n % 5], table_of(n), n);
	END $f$}
);

my $compare = "SELECT compare(:n, ':rule');";
my $snapshot = 'BEGIN ISOLATION LEVEL REPEATABLE READ;';
my %standby_scripts = (
	'read@200' => $compare,
	'old_snapshot@30' => "SELECT compare(:n, ':rule') FROM pg_sleep(0.04);"
);
my %scripts = (
	'read@200' => "$snapshot\n$compare\nCOMMIT;",
	'old_snapshot@30' => "$snapshot\nSELECT 1;\n\\sleep 40 ms\n$compare\nCOMMIT;",
	'serializable@20' => "BEGIN ISOLATION LEVEL SERIALIZABLE;\n$compare\nCOMMIT;",
	'own_write@20' => "$snapshot\nSELECT write(:n);\n$compare\nROLLBACK;",
	'write@300' => 'SELECT write(:n);',
	'slow_write@30' => "BEGIN;\nSELECT write(:n);\n\\sleep 20 ms\nCOMMIT;",
	'vacuum@15' => 'VACUUM (INDEX_CLEANUP ON) narrow;',
	'vacuum_wide@3' => 'VACUUM wide;',
	'evict@4' => 'SELECT gpuext_evict(table_of(:n)::regclass);',
	'prewarm@4' => "SELECT gpuext_prewarm(table_of(:n)::regclass, '{id,word}');",
	'ddl@3' => 'SELECT alter_table(:n);',
	'undone_ddl@2' => "BEGIN;\nSELECT alter_table(:n);\nROLLBACK;",
	'switch_log@1' => 'SELECT pg_switch_wal();'
);

sub start_pgbench
{
	my ($server, $rule, $time, $count, %mix) = @_;
	my $run = { out => '', err => '' };
	my @files;

	for my $name (sort keys %mix)
	{
		my $file = $node->basedir . '/' . $server->name . "_$rule" . $name =~ s/@.*//r;

		unlink $file;
		append_to_file($file, "\\set n random(1, 100000)\n$mix{$name}\n");
		push @files, '-f', $file . $name =~ s/.*@/@/r;
	}
	$run->{handle} = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', "--client=$count", "--time=$time", "--random-seed=$seed", "--define=rule=$rule",
			@files, $server->connstr('postgres') . " options='-c client_min_messages=warning'"
		],
		'>',
		\$run->{out},
		'2>',
		\$run->{err},
		IPC::Run::timeout($time + 60)
	);
	return $run;
}

# The clients' errors.  Replay may end a standby's session, which is no fault.
sub complaints
{
	my ($run) = @_;

	$run->{handle}->finish;
	return join "\n", grep { /ERROR|FATAL|WARNING/ && !/conflict with recovery/ } split /\n/, $run->{err};
}

sub totals
{
	my ($server) = @_;

	return split /\|/,
	  $server->safe_psql('postgres',
		'SELECT sum(scans + pipelines), sum(rows_cached), sum(rows_streamed), sum(evictions), sum(failures) FROM gpuext_stat'
	  );
}

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf',
	"max_standby_streaming_delay = 50ms\ndefault_transaction_isolation = 'repeatable read'");
$standby->start;

my %servers = (primary => $node, standby => $standby);
my %complaints;

sub has_done_enough
{
	my ($runs, $cached, $streamed) = totals($_[0]);

	return $runs > 20 && $cached > 0 && $streamed > 0;
}

# A busy machine needs more than one round, and so does a standby whose replay has ended its clients.
for (1 .. 6)
{
	my %runs = (
		primary => start_pgbench($node, 'any', $seconds, $clients, %scripts),
		standby => start_pgbench($standby, 'any', $seconds, 1 + int($clients / 6), %standby_scripts)
	);

	$complaints{$_} .= complaints($runs{$_}) for sort keys %runs;
	last if has_done_enough($node) && has_done_enough($standby);
}
for my $name (sort keys %servers)
{
	my ($runs, $cached, $streamed, $evictions, $failures) = totals($servers{$name});

	is($complaints{$name}, '', "no difference on the $name");
	my $ok = ok(has_done_enough($servers{$name}) && $failures == 0, 'over cached and streamed rows');
	diag "$name: $runs device runs, $cached rows cached, $streamed streamed, $evictions evictions, $failures failures"
	  if !$ok || $ENV{GPUEXT_STRESS_SECONDS};
}
$standby->stop;
is_not_logged($node, qr/background worker .* exited with exit code [1-9]|WARNING/, 'no worker failed');

# With a rule of the cache broken, the same mix finds a difference.
for my $rule ('load_unsettled', 'trust_doubtful')
{
	$node->restart;
	my $run = start_pgbench($node, $rule, 60, 4, %scripts);

	$run->{handle}->pump until $run->{err} =~ /the answers differ/ || !$run->{handle}->pumpable;
	$run->{handle}->kill_kill;
	like($run->{err}, qr/the answers differ/, "$rule is found out");
}
$node->stop;
done_testing();
