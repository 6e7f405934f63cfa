# Set-ups in which little or nothing can be offloaded: queries still answer, and the user can find out why.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IPC::Run;
use Test::More;

my $why = "SELECT offloaded, reason FROM gpuext_why(\$\$$search\$\$)";

my $node = new_server('setup', "shared_preload_libraries = ''");
my (undef, undef, $messages) = $node->psql('postgres', 'CREATE EXTENSION gpuext');
like($messages, qr/not preloaded.*shared_preload_libraries/s, 'CREATE EXTENSION warns when gpuext is not preloaded');
load_words($node, 20_000);
my $expected = $node->safe_psql('postgres', $search);
is($node->safe_psql('postgres', "SELECT id, word FROM words WHERE word <~> 'c4ca4238' <= 3"),
	$expected, '<~> works all the same');
is($node->safe_psql('postgres', $why), 'f|gpuext is not preloaded', 'gpuext_why gives the reason');
is(
	$node->safe_psql('postgres', 'SELECT DISTINCT available, reason FROM gpuext_devices'),
	'f|gpuext is not preloaded',
	'and so does gpuext_devices'
);
(undef, undef, $messages) = $node->psql('postgres', "SELECT gpuext_prewarm('words')");
like($messages, qr/could not load the cache: gpuext is not preloaded/, 'and gpuext_prewarm');

sub faults
{
	return $node->safe_psql($_[0] // 'postgres', 'SELECT item, finding, advice FROM gpuext_check() WHERE NOT ok');
}

like(
	faults(),
	qr/^service\|gpuext is not preloaded\|Add gpuext to shared_preload_libraries[^\n]*$/,
	'gpuext_check says what to do'
);
$node->stop;

# No GPU, even on a machine that has one.
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'gpuext'\ngpuext.device = auto\ngpuext.cpu_threads = 1");
{
	local $ENV{CUDA_VISIBLE_DEVICES} = '-1';
	$node->start;
}
is($node->safe_psql('postgres', 'SELECT device, available, reason IS NULL FROM gpuext_devices'),
	"cuda:0|f|f\ncpu|t|t", 'without a GPU there is the cpu device');
like(
	faults(),
	qr/^GPU\|[^|]+\|(Install|Check) .* restart the server\. Until then[^\n]*$/,
	'gpuext_check says how to get one'
);
is(scan_of($node, $search)->{Device}, 'cpu', 'which runs the search under its own name');
like(
	$node->safe_psql(
		'postgres', "SET gpuext.mode = auto; SELECT gpuext_prewarm('words');
		SELECT reason, hint FROM gpuext_why('SELECT id, word FROM words WHERE id >= 0')"
	),
	qr/as there is no GPU\|The GPU is not available: ./,
	'gpuext_why says when a GPU would have made the difference'
);
(undef, undef, $messages) = $node->psql('postgres', "\\set VERBOSITY verbose\nSET gpuext.device = cuda; $search");
like($messages, qr/55000: gpuext.device is cuda, but no GPU is available/, 'asking for cuda is an error');

# A stand-in for the library of an old driver.
SKIP:
{
	skip 'gpuext was built without CUDA', 1 if faults() =~ /without nvcc\|Install the CUDA toolkit/;
	local $ENV{LD_LIBRARY_PATH} = $node->basedir . ':' . ($ENV{LD_LIBRARY_PATH} // '');
	IPC::Run::run(
		[ qw(gcc -shared -fPIC -x c - -o), $node->basedir . '/libcuda.so.1' ],
		\'int cuDriverGetVersion(int *version) { *version = 10020; return 0; }'
	) or die;
	$node->restart;
	like(
		faults(),
		qr/^GPU\|the NVIDIA driver is too old: it supports CUDA 10.*\|Upgrade the driver/,
		'or that the driver is too old'
	);
}
$node->append_conf('postgresql.conf', 'gpuext.device = ' . ($ENV{GPUEXT_DEVICE} // 'auto'));
$node->restart;
is(faults(), '', 'with a GPU nothing is wrong') if ($ENV{GPUEXT_DEVICE} // '') eq 'cuda';

$node->safe_psql('postgres', 'CREATE DATABASE plain');
load_words($node, 1000, 'plain');
$node->safe_psql('plain', 'DROP EXTENSION gpuext');
is(scan_of($node, $search, 'plain'), undef, 'a database without the extension is left alone');

# In the single-byte encodings a byte is a character, whatever UTF8 would make of it.
for my $encoding ('LATIN1', 'SQL_ASCII')
{
	$node->safe_psql('postgres', "CREATE DATABASE \"$encoding\" ENCODING '$encoding' TEMPLATE template0");
	load_words($node, 5000, $encoding);
	$node->safe_psql($encoding, q{UPDATE words SET word = translate(word, 'c4a', E'\xc3\xa9\xe9'); VACUUM words});
	is_same($node, q{SELECT id FROM words ORDER BY levenshtein(word, E'\xc3\xa9\xc3\xe9\xa9238'), id LIMIT 20},
		$encoding, $encoding);
}

$node->safe_psql('postgres', "CREATE DATABASE euc ENCODING 'EUC_JP' TEMPLATE template0");
load_words($node, 20_000, 'euc');
is($node->safe_psql('euc', $search), $expected, 'an unsupported encoding answers');
is($node->safe_psql('euc', $why), 'f|encoding EUC_JP is not supported', 'and says why it is not offloaded');
$node->safe_psql('euc', 'ALTER DATABASE euc SET gpuext.mode = off; DROP EXTENSION fuzzystrmatch');
is(
	join(' ', grep { $_ ne 'GPU' } faults('euc') =~ /^([^|\n]+)\|/gm),
	'encoding gpuext.mode fuzzystrmatch',
	'gpuext_check knows of a database too'
);
is($node->safe_psql('euc', q{SELECT E'\xa4\xa2\xa4\xa4' <~> E'\xa4\xa2'}), 1, '<~> counts its characters');

# ICU orders and compares text in ways of its own, which must stay with core.
SKIP:
{
	skip 'the server has no ICU', 4
	  if !$node->safe_psql('postgres', "SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'");
	$node->safe_psql(
		'postgres', q{
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		UPDATE words SET word = upper(word) WHERE id % 2 = 0}
	);
	is_same(
		$node,
		q{SELECT word FROM words ORDER BY levenshtein(word, 'zz'), word COLLATE "und-x-icu" DESC, id LIMIT 9},
		'a linguistic tie-break'
	);
	is_same(
		$node,
		q{SELECT id FROM words WHERE levenshtein(word, 'c4ca4238') <= 3 AND word = 'C4CA4238' COLLATE caseless},
		'a nondeterministic comparison'
	);
	like(
		$node->safe_psql(
			'postgres',
			q{SELECT reason, hint FROM gpuext_why($$SELECT id FROM words WHERE word < format('a') COLLATE "und-x-icu"$$)}
		),
		qr/operator < is not supported in collation "und-x-icu"\|Use COLLATE "C"/,
		'gpuext_why names a collation that is in the way'
	);
	is_same(
		$node,
		q{SELECT w FROM (SELECT word AS w FROM words UNION ALL SELECT (word || 'zz') COLLATE "und-x-icu" FROM words) u
		ORDER BY levenshtein(w, 'zzzzzzzz') DESC, w DESC LIMIT 9}, 'a branch with another collation than the sort'
	);
}
$node->stop;
done_testing();
