# The SQL in the README and the manual runs, and its queries give stock PostgreSQL's rows on a device.
#
# scripts/cluster runs that of clusters.md, and 010_calibrate.pl a calibration.
use strict;
use warnings;
use File::Basename;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server('manual');

# What the examples take for granted.
my $tables = q{
	CREATE TABLE words AS SELECT left('acommodation', i % 13) || i AS word FROM generate_series(1, 2000) i;
	CREATE TABLE sales AS SELECT timestamptz '2024-03-20' + i * interval '17 min' AS sold_at, i AS id, i AS amount, 1 + i % 50 AS seller, i AS price
		FROM generate_series(1, 2000) i;
	CREATE TABLE sellers AS SELECT i AS id, 'seller ' || i AS name FROM generate_series(1, 50) i;
	CREATE TABLE bids AS SELECT sold_at::timestamp AS bid_at, amount AS price FROM sales;
	CREATE TABLE views AS SELECT 'https://site' || i % 7 || '.org/' || i AS url FROM generate_series(1, 2000) i;
	CREATE TABLE orders AS SELECT jsonb_build_object('total', i / 10.0) AS details FROM generate_series(1, 2000) i;
	CREATE TABLE people AS SELECT i AS id, 'Smyth' || i AS name, ARRAY['smit' || i, 'jones'] AS aliases FROM generate_series(1, 2000) i;
	CREATE TABLE companies AS SELECT i AS id, 'Lorenz Hamburg ' || i % 150 || ' GmbH' AS name FROM generate_series(1, 200) i;
	CREATE FUNCTION clean_name(name text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN lower(name); END';
	VACUUM ANALYZE words, sales, sellers, bids, views, orders, people, companies};

for my $path ("$FindBin::RealBin/../README.md", grep { !/clusters/ } glob "$FindBin::RealBin/../docs/*.md")
{
	my $page = basename($path, '.md');
	my $script = join '', slurp_file($path) =~ /^```sql\n(.*?)^```/msg or next;

	$node->safe_psql('postgres', qq{CREATE DATABASE "$page"});
	$node->safe_psql($page, $tables);
	$node->safe_psql($page, join '', map { "CREATE EXTENSION $_;" } qw(gpuext fuzzystrmatch pg_trgm))
	  if $script !~ /CREATE EXTENSION/;

	# The tutorial gets fewer rows, and a folder of its own.
	$script =~ s{'/tmp/}{"'" . $node->basedir . '/'}ge;
	for my $statement (split /;\n(?=\S|\z)/, $script =~ s/\b200000\b/600/gr =~ s/\s*-- .*//gr)
	{
		my $name = "$page: " . substr($statement =~ s/\s+/ /gr, 0, 50);
		my $query = $statement =~ s/^EXPLAIN ANALYZE //r;

		next if $statement =~ /gpuext_calibrate/;
		like($node->safe_psql($page, "EXPLAIN $query"), qr/GpuFuzzyJoin/, "$name is a fuzzy join")
		  if $page eq 'linkage' && $query =~ /^(SELECT|UPDATE).*JOIN customers/s;
		if ($query !~ /^(SELECT|WITH)/ || $query =~ /gpuext_/)
		{
			is(scalar $node->psql($page, $statement), 0, $name);
			next;
		}
		is_same($node, $query =~ /\bORDER BY [^)]*$/ ? $query : "SELECT * FROM ($query) q ORDER BY q::text",
			$name, $page);
	}
}
is($node->safe_psql('linkage', 'SELECT count(*), count(*) FILTER (WHERE customer = id / 2) FROM mailing'),
	'300|300', "the tutorial leaves one entry for each person, with that person's id");
$node->stop;
done_testing();
