# A statement whose chain fails halfway starts again, whatever is above the chain, and leaves nothing behind.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server('repeat', "max_parallel_workers_per_gather = 0\nwork_mem = 64kB", allows_streaming => 1);

sub ask { return $node->safe_psql('postgres', $_[0]) }

# A custom setting cannot count the faults, since a rollback would undo it.  So a file says how many remain.
my $faults = $node->basedir . '/faults';

# fail_at() lies about being stable, so that a query can end the service at a row of its choice.
load_words($node, 60_000);
ask(
	qq{
	CREATE TABLE numbers AS SELECT i AS n FROM generate_series(1, 60000) i;
	ALTER TABLE numbers ADD PRIMARY KEY (n);
	VACUUM (FREEZE, ANALYZE) numbers;
	CREATE FUNCTION end_service() RETURNS void LANGUAGE plpgsql AS \$\$
	BEGIN
		EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L',
					   format('if [ -s $faults ]; then sed -i 1d $faults; kill -KILL %s; sleep 0.1; fi',
							  (SELECT max(service_pid) FROM gpuext_devices())));
	END \$\$;
	CREATE FUNCTION fail_at(id int, wanted int) RETURNS int LANGUAGE plpgsql STABLE AS \$\$
	BEGIN
		IF id = wanted THEN PERFORM end_service(); END IF;
		RETURN id;
	END \$\$;
	CREATE VIEW sorted AS SELECT fail_at(id, 12000) AS id, word FROM (SELECT * FROM words ORDER BY id, word OFFSET 0) w OFFSET 0;
	CREATE VIEW leftovers AS SELECT
		(SELECT count(*) FROM pg_ls_tmpdir()) AS files,
		(SELECT count(*) FROM pg_backend_memory_contexts WHERE name IN ('ExecutorState', 'gpuext statement')) AS executors,
		(SELECT string_agg(relname || mode, ',' ORDER BY relname, mode) FROM pg_locks JOIN pg_class ON oid = relation
		 WHERE pid = pg_backend_pid() AND relname IN ('words', 'numbers')) AS locks}
);

# Runs a script in which the service is ended so many times.  Returns its rows and its messages.
sub with_faults
{
	my ($server, $count, $script) = @_;

	# The supervisor forgets earlier failures, and so its pauses stay short.
	$server->restart;
	$server->poll_query_until('postgres', 'SELECT count(service_pid) > 0 FROM gpuext_devices');
	unlink $faults;
	append_to_file($faults, "fault\n" x $count);
	my (undef, $rows, $messages) = $server->psql('postgres', $script, on_error_stop => 0);
	unlink $faults;
	return ($rows, $messages);
}

# Passes if a script gives stock's rows, and leaves in its transaction what stock does, after one repeat on a device.
# PostgreSQL warns of a pin, a relation, a snapshot or a file that is still held at a commit.
sub is_repeated
{
	my ($name, $script) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$script = "BEGIN; $script; SET gpuext.mode = off; TABLE leftovers; COMMIT";
	my ($rows, $messages) = with_faults($node, 1, $script);
	my $pipelines = count_pipelines($node);

	# A chain above the lost one may notice the fault first.
	$messages =~ s/^\S+ WARNING:  Gpu\w+ is tried again: .*\n(HINT: .*\n)?//m;
	$messages =~ s/^\S+ WARNING:  the statement is tried again: .*(\nHINT: .*)?/repeated/m;
	return is("$messages, @{[ $pipelines > 0 ]}: $rows", 'repeated, 1: ' . ask("SET gpuext.mode = off; $script"),
		$name);
}

my $digest = 'SELECT md5(string_agg(id::text, word)) FROM sorted';

is_repeated('an aggregate', $digest);
is_repeated('a sort that has spilled', 'SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY word || id) FROM sorted');
is_repeated('another chain', 'SELECT id % 3, count(*), sum(id) FROM sorted GROUP BY 1 ORDER BY 1');
is_repeated('a window function', q{SELECT id, md5(string_agg(word, '') OVER ()) FROM sorted LIMIT 2});
is_repeated('an offset', 'SELECT * FROM sorted OFFSET 59998');
is_repeated(
	'a join whose index scan has a page pinned',
	'SET enable_hashjoin = off; SET enable_mergejoin = off;
	SELECT md5(string_agg(n::text, word)) FROM sorted JOIN numbers ON n = id'
);
is_repeated('a subquery for each row of a scan',
	'SELECT n, (SELECT md5(string_agg(id::text, n::text)) FROM sorted) FROM numbers WHERE ctid < $$(0,3)$$');
is_repeated(
	'a subquery that would raise an error on part of its input',
	'SELECT 1 / ((SELECT cardinality(array_agg(id)) FROM sorted) / 60000)'
);
is_repeated('a common table expression',
	'WITH s AS MATERIALIZED (TABLE sorted) SELECT a.id, b.id FROM s a, s b WHERE a.id = 60000 AND b.id = 1');
is_repeated('a prepared statement', "PREPARE p (int) AS $digest WHERE id > \$1; EXECUTE p(5); EXECUTE p(7)");
is_repeated('a cursor that is read at once', "DECLARE c NO SCROLL CURSOR FOR $digest; FETCH ALL c; FETCH c; CLOSE c");
is_repeated('COPY', "COPY ($digest) TO STDOUT");
is_repeated(
	'a caller of SPI, within an exception block',
	"CREATE FUNCTION pg_temp.f() RETURNS SETOF text LANGUAGE plpgsql AS \$\$
	BEGIN RETURN NEXT 'before'; RETURN QUERY $digest; EXCEPTION WHEN OTHERS THEN RETURN NEXT SQLERRM; END \$\$;
	SELECT pg_temp.f()"
);
is_repeated(
	'a caller of SPI that counts the rows',
	"DO \$\$ DECLARE n int; BEGIN PERFORM FROM sorted WHERE id > 59990; GET DIAGNOSTICS n = ROW_COUNT;
	PERFORM set_config('test.rows', n::text, false); END \$\$; SHOW test.rows"
);
is_repeated('an SQL function',
	"CREATE FUNCTION pg_temp.f() RETURNS SETOF text LANGUAGE sql AS \$\$ $digest \$\$; SELECT * FROM pg_temp.f()");
is_repeated(
	'a table that is filled from the chain and from pinned pages',
	'CREATE TEMP TABLE made AS SELECT id FROM sorted WHERE id > 59990 UNION ALL TABLE numbers;
	SET gpuext.mode = off; SELECT count(*), sum(id) FROM made'
);

# The division could fail for a row that stock's index spares.  So the rows are stored, and the client has none yet.
is_repeated(
	'a statement that carries its stock plan',
	'SELECT n FROM (SELECT n FROM numbers WHERE n < 20000
		AND 0 < (SELECT sum(1000000 / m.n) FROM numbers m WHERE m.n = numbers.n) ORDER BY -n OFFSET 0) s
	WHERE fail_at(n, 19999) % 19999 < 2'
);

# The function inserts a row after the statement has taken its snapshot, and before the service ends.
ask("CREATE TABLE late (n int)");
ask(
	qq{
	CREATE FUNCTION insert_at(id int) RETURNS int LANGUAGE plpgsql STABLE AS \$\$
	BEGIN IF id = 1 THEN PERFORM insert_elsewhere(); END IF; RETURN id; END \$\$;
	CREATE FUNCTION insert_elsewhere() RETURNS void LANGUAGE plpgsql AS \$\$
	BEGIN COPY (SELECT 1) TO PROGRAM 'psql -Xq -h @{[ $node->host ]} -p @{[ $node->port ]} -c "COPY late FROM STDIN" postgres'; END \$\$}
);
my ($rows, $messages) = with_faults($node, 1,
	'SELECT cardinality(array_agg(insert_at(id))), (SELECT count(*) FROM late) FROM sorted; SELECT count(*) FROM late');
is($rows, "60000|0\n2", 'both attempts have one snapshot') or diag $messages;

($rows, $messages) = with_faults($node, 3, "SET gpuext.device = cpu; $digest");
is($rows, ask("SET gpuext.mode = off; $digest"), 'a statement that keeps failing is answered');
like($messages, qr/tried again.*the statement continues without its device/s, 'in the end by PostgreSQL');

($rows, $messages) = with_faults($node, 1, "EXPLAIN ANALYZE $digest");
like(
	"$messages $rows",
	qr/statement is tried again.*GpuSort.*rows=60000(\.00)? loops=1/s,
	'EXPLAIN ANALYZE shows the last attempt'
);

my $failing =
  'BEGIN; SAVEPOINT s; SELECT array_agg(1 / (id - 50000)) FROM sorted; ROLLBACK TO s; SET gpuext.mode = off; TABLE leftovers; COMMIT';
($rows, $messages) = with_faults($node, 1, $failing);
like($messages, qr/tried again.*\nHINT: .*\n.*ERROR:  division by zero$/, "the statement's own error is raised");
is($rows, (with_faults($node, 0, "SET gpuext.mode = off; $failing"))[0], 'and leaves nothing behind');

# A subtransaction's memory context shows whether a row is made within one.
ask(
	q{
	CREATE FUNCTION depth(id int) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
	BEGIN
		IF id > 1 THEN RETURN 0; END IF;
		RETURN (SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'CurTransactionContext');
	END $$;
	CREATE TABLE depths (depths bigint[])}
);
my $few = '(SELECT id FROM words ORDER BY id LIMIT 2) w';
for (
	[ 1, "SELECT (array_agg(depth(id)))[1] FROM $few", 'a chain below an aggregate runs in a subtransaction' ],
	[ 0, 'SELECT depth(id) FROM words ORDER BY id LIMIT 1', 'but not one whose first row goes to the client' ],
	[ 0, "INSERT INTO depths SELECT array_agg(depth(id)) FROM $few RETURNING depths[1]", 'nor an INSERT' ]
  )
{
	my ($depth, $query, $name) = @$_;

	is(join(' ', with_pipelines($node, sub { ask($query) })), "1 $depth", $name);
}

# The service ends when some of the rows have been written.
my $update = 'UPDATE numbers SET n = -fail_at(s.id, 0) FROM sorted s WHERE s.id = n';
ask('ALTER TABLE numbers DROP CONSTRAINT numbers_pkey');
($rows, $messages) =
  with_faults($node, 1, "\\set VERBOSITY sqlstate\n$update; SELECT count(*) FROM numbers WHERE n < 0");
like("$rows $messages", qr/^0 .*ERROR:  58000$/s, 'a write that loses its device fails, and leaves no row changed');
is(ask("$update; SELECT count(*) FROM numbers WHERE n < 0"), 60000, 'run again, it changes each row once');

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
is(
	join(' ',
		with_pipelines($standby, sub { $standby->safe_psql('postgres', "SELECT (array_agg(depth(id)))[1] FROM $few") })
	),
	'1 0',
	'nor a statement on a standby'
);
($rows, $messages) = with_faults($standby, 1, "$digest; $digest");
like(
	$messages,
	qr/^\S+ ERROR:  GpuSort could not go on after returning rows(?!.*(ERROR|WARNING))/s,
	'where a fault is one error'
);
is($rows, ask("SET gpuext.mode = off; $digest"), 'and the session can run the statement again');

$_->stop for $standby, $node;
done_testing();
