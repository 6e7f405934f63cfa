# A table that is too large for the working memory, or for one supply, is taken in waves.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use Test::More;

my $node = new_server(
	'waves',
	"gpuext.host_memory = 8\ngpuext.work_memory = 48\nmax_parallel_workers_per_gather = 0",
	no_data_checksums => 1
);

sub ask { return $node->safe_psql('postgres', $_[0]) }

load_words($node, 2_500_000);
ask('ALTER TABLE words ADD kind int DEFAULT 1; ANALYZE words');
for my $workers (0, 2)
{
	local $ENV{PGOPTIONS} = "-c gpuext.load_workers=$workers";
	for my $query (
		'SELECT kind, sum(id), max(word) FROM words GROUP BY 1',
		'SELECT id, word FROM words ORDER BY word DESC, id LIMIT 5'
	  )
	{
		is_same($node, $query, "with $workers workers: $query");
		cmp_ok(scan_of($node, $query)->{Waves}, '>', 1, 'in several waves');
	}
}

# Under auto, a join in waves wins over keys and indexes.  The table has eleven pieces.
{
	my $keyed =
	  new_server('keyed', "gpuext.mode = auto\ngpuext.test_wave_pieces = 1\nmax_parallel_workers_per_gather = 0");

	$keyed->safe_psql(
		'postgres', q{
		CREATE EXTENSION gpuext;
		CREATE TABLE parts (id int PRIMARY KEY, parent int, cost numeric) WITH (fillfactor = 10);
		INSERT INTO parts SELECT i, nullif(i * 7 % 400000, 7), CASE i WHEN 14 THEN 'NaN' ELSE i % 1000 / 8.0 END
		FROM generate_series(1, 400000) i;
		CREATE INDEX ON parts (parent);
		VACUUM (FREEZE, ANALYZE) parts;
		SELECT gpuext_prewarm('parts')}
	);
	my $join =
	  'SELECT a.id % 5 AS kind, sum(b.cost), count(*) FROM parts a LEFT JOIN parts b ON a.parent = b.id GROUP BY 1';

	for my $query ("$join ORDER BY 1", "WITH sums AS MATERIALIZED ($join) SELECT * FROM sums ORDER BY 1")
	{
		is_same($keyed, $query, "under auto: $query");
		like(
			$keyed->safe_psql('postgres', "EXPLAIN ANALYZE $query"),
			qr/GpuHashJoin((?!->).)*Waves: \d\d/s,
			'the join has waves'
		);
	}
	$keyed->stop;
}

SKIP:
{
	skip 'a table of 73 GB needs GPUEXT_LONG and minutes', 3 unless $ENV{GPUEXT_LONG};

	# Its files are all links to the first, which 226 rows in each block fill.  Arithmetic is the oracle.
	my ($rows, $files) = (226 * 2**17, 73);
	ask("CREATE TABLE huge AS SELECT i AS id FROM generate_series(1, $rows) i; VACUUM (FREEZE, ANALYZE) huge");
	my $path = $node->data_dir . '/' . ask("SELECT pg_relation_filepath('huge')");
	$node->stop;
	unlink "$path.1";
	link $path, "$path.$_" or die "could not link $path: $!" for 1 .. $files - 1;
	$node->append_conf('postgresql.conf', "gpuext.host_memory = 4GB\ngpuext.work_memory = 4GB");
	$node->start;

	my $total = $rows * $files;
	my $sum = $files * $rows * ($rows + 1) / 2;
	for (
		[ 'SELECT count(*), sum(id) FROM huge', 1, "$total|$sum" ],
		[ 'SELECT id FROM huge ORDER BY id DESC LIMIT 2 OFFSET 72', 1, "$rows\n" . ($rows - 1) ],
		[ 'SELECT count(*) FROM huge a JOIN huge b USING (id) WHERE b.id <= 1000', 2, 1000 * $files**2 ]
	  )
	{
		my ($query, $scans, $expected) = @$_;
		my $before = ask('SELECT sum(rows_cached + rows_streamed) FROM gpuext_stat');
		my $answer = ask($query);
		my $read = ask("SELECT sum(rows_cached + rows_streamed) - $before FROM gpuext_stat");

		is(ask("SELECT pg_relation_size('huge') / 2^30") . " $read $answer",
			"$files @{[ $scans * $total ]} $expected", $query);
	}
}

$node->stop;
done_testing();
