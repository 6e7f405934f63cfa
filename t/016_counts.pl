# Counts of more than 2^32 rows, which stock PostgreSQL would take ten minutes over.  Arithmetic is the oracle.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use Test::More;

plan skip_all => 'it needs a GPU, or GPUEXT_LONG and minutes'
  if ($ENV{GPUEXT_DEVICE} // '') ne 'cuda' && !$ENV{GPUEXT_LONG};

my $rows = 66_000;
my $node = new_server('counts', 'max_parallel_workers_per_gather = 0');

load_words($node, $rows);
$node->safe_psql('postgres', "ALTER TABLE words ADD kind int DEFAULT 1, ADD same text DEFAULT 'a'; ANALYZE words");

my $pairs = $rows**2;
for (
	[ 'SELECT count(*), min(a.id), max(b.id) FROM words a JOIN words b USING (kind)', "$pairs|1|$rows" ],
	[ 'SELECT kind, count(b.id) FROM words a JOIN words b USING (kind) GROUP BY 1', "1|$pairs" ],
	[ 'SELECT count(*) FROM words a JOIN words b ON levenshtein(a.same, b.same) <= 1', $pairs ]
  )
{
	my ($query, $expected) = @$_;
	my ($pipelines, undef, $answer, $messages) = with_pipelines($node,
		sub { $node->psql('postgres', "SET statement_timeout = '@{[ $ENV{GPUEXT_LONG} ? 900 : 40 ]}s'; $query") });

	is("$pipelines $answer$messages", "1 $expected", $query);
}

my $session = $node->background_psql('postgres');
my $before = count_pipelines($node);
$session->query_until(qr/sent/, "\\echo sent\nSELECT sum(a.id) FROM words a JOIN words b USING (kind);\n");
ok(
	$node->poll_query_until(
		'postgres', qq{
		SELECT (SELECT sum(pipelines) = $before + 1 AND sum(failures) = 0 FROM gpuext_stat()) AND (SELECT sum(in_progress) = 0 FROM gpuext_health())
		FROM pg_stat_activity WHERE state = 'active' AND wait_event IS NULL AND query ^@ 'SELECT sum(a.id)'}
	),
	'a sum of so many, which might overflow, is left to PostgreSQL'
);
$node->stop('immediate');
$session->{run}->kill_kill;
done_testing();
