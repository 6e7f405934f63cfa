# pg_trgm's scores have the same bits on a device, for random text in several scripts, encodings and locales.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $locales = PostgreSQL::Test::Utils::tempdir();
system("localedef -i $_->[0] -f $_->[1] $locales/$_->[0].$_->[1] 2>/dev/null")
  for [ 'en_US', 'UTF-8' ], [ 'tr_TR', 'UTF-8' ], [ 'de_DE', 'ISO-8859-1' ];
local $ENV{LOCPATH} = "$locales:/usr/lib/locale";
local $ENV{PGCLIENTENCODING} = 'UTF8';

my $node = new_server('trigrams', 'max_parallel_workers_per_gather = 0');

# Lowering İ or a final Σ depends on the provider, ² and a combining accent are no letters to some, and Müller's hash is "0La".
my @latin1 = ('abcABC iI01_', 'aäÄßéÉµÿ ²-.', 'Müller0La ');
my @scripts = (@latin1, 'iIİıẞǅ ', 'приПРИвёЁ ,', 'ΣσςΑα ', '語彙あア😀 ٣', "e\xCC\x81E \xC2\xA0");

for my $case (
	[ 'UTF8', "LOCALE 'C'" ],
	[ 'UTF8', "LOCALE 'C.UTF-8'" ],
	[ 'UTF8', "LOCALE 'en_US.UTF-8'" ],
	[ 'UTF8', "LOCALE 'tr_TR.UTF-8'" ],
	[ 'UTF8', "LOCALE 'C.UTF-8' LOCALE_PROVIDER icu ICU_LOCALE 'tr'" ],
	[ 'UTF8', "LOCALE 'C.UTF-8' LOCALE_PROVIDER icu ICU_LOCALE 'en'" ],
	[ 'UTF8', "LOCALE 'C.UTF-8' LOCALE_PROVIDER builtin BUILTIN_LOCALE 'PG_UNICODE_FAST'" ],
	[ 'LATIN1', "LOCALE 'C'" ],
	[ 'LATIN1', "LOCALE 'de_DE.ISO-8859-1'" ]
  )
{
	my ($encoding, $locale) = @$case;
	my $alphabets = join ', ', map { "'$_'" } $encoding eq 'UTF8' ? @scripts : @latin1;

	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS texts');
	if (
		$node->psql(
			'postgres',
			"CREATE DATABASE texts TEMPLATE template0 ENCODING '$encoding' $locale",
			stderr => \my $why
		)
	  )
	{
		note "this server has no $locale";
		next;
	}
	$node->safe_psql(
		'texts', qq{
		CREATE EXTENSION gpuext;
		CREATE EXTENSION pg_trgm;
		SELECT setseed(0.5);
		CREATE TABLE texts AS
		SELECT row_number() OVER () AS id, kind,
		       (SELECT coalesce(string_agg(substr(alphabet, 1 + floor(random() * length(alphabet))::int, 1), '' ORDER BY j), '')
		        FROM generate_series(1, i % 10 * (1 + i % 3 * 5)) j) AS body
		FROM unnest(ARRAY[$alphabets]) WITH ORDINALITY a (alphabet, kind), generate_series(1, 30) i;
		VACUUM ANALYZE texts}
	);
	is_same(
		$node, q{
		SELECT a.id, b.id, similarity(a.body, b.body), word_similarity(a.body, b.body), a.body <<<-> b.body
		FROM texts a JOIN texts b USING (kind) WHERE word_similarity(a.body, b.body) >= 0 AND a.body <<<-> b.body <= 1 AND a.body <-> b.body <= 1
		ORDER BY 3, 4, 5, 1, 2}, "scores in $encoding, $locale", 'texts'
	);
	is_same($node, 'SELECT a.id, b.id FROM texts a JOIN texts b ON a.body % b.body ORDER BY 1, 2',
		'and a join', 'texts');
}

done_testing();
