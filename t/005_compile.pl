# Generated kernels: in the background, by shape, cancellable, after a restart, and without NVRTC.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use File::Copy;
use File::Path qw(remove_tree);
use GpuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server(
	'compile',
	"gpuext.compile = auto\nmax_parallel_workers_per_gather = 0",
	extra => [ '--encoding=UTF8', '--no-locale', '--allow-group-access' ]
);
my $kernels = $node->data_dir . '/gpuext.kernels';

sub query_with
{
	my ($number, $text) = @_;

	return "SELECT id % $number, count(*) FROM words WHERE word <> '$text' GROUP BY 1 ORDER BY 1";
}

sub kernel_of
{
	my ($mode, $query) = @_;
	my $plan = $node->safe_psql('postgres', "SET gpuext.compile = $mode; EXPLAIN ANALYZE $query");

	return join ': ', $plan =~ /(?:Kernel|Not Compiled): (.*)/g;
}

load_words($node, 1_100_000);
my $on_gpu = scan_of($node, query_with(3, ''))->{Device} ne 'cpu';
my $verified = kernel_of('verify', query_with(5, '"); __trap(); /*'));

SKIP:
{
	skip 'there is no NVRTC', 2 if $verified =~ /NVRTC was not found/;
	is($verified, $on_gpu ? 'compiled' : 'precompiled: the kernel compiles, but needs a GPU', 'a kernel compiles');

	my $other = 'SELECT max(length(word) * id), min(id / 3) FROM words';
	my (undef, undef, $messages) =
	  $node->psql('postgres', "SET gpuext.compile = verify; SET statement_timeout = '100ms'; $other");
	like($messages, qr/statement timeout/, 'waiting for another can be cancelled');
}

SKIP:
{
	skip 'there is no GPU with NVRTC', 6 if $verified ne 'compiled';
	my $new = 'SELECT sum(id), max(id) FROM words WHERE length(word) > 3';

	is(kernel_of('auto', query_with(11, 'other')), 'compiled', 'other constants have the same kernel');
	is(kernel_of('off', query_with(11, 'other')), 'precompiled: gpuext.compile is off', 'unless it is switched off');
	is(kernel_of('auto', $new), 'precompiled: the kernel is being compiled', 'a new shape does not wait');
	is_same($node, $new, 'and is right meanwhile');
	kernel_of('wait', $new);
	is(kernel_of('auto', $new), 'compiled', 'its kernel is then used');
	is_same($node, $new, 'and is right too');
}

sub nvrtc_files
{
	my %files = map { $_ => 1 } slurp_file("/proc/@{[ service_pid($node) ]}/maps") =~ m{(/\S*/libnvrtc\S*)}g;
	my @files = sort keys %files;

	return @files;
}

SKIP:
{
	skip 'there is no NVRTC', 2 if $verified =~ /NVRTC was not found/;
	my $folder = PostgreSQL::Test::Utils::tempdir();

	# A mapping has the name of the file, which may have a patch level that the library's own name lacks.
	for (nvrtc_files())
	{
		my ($name) = m{(libnvrtc[^/]*?\.so\.\d+(?:\.\d+)?)};

		copy($_, "$folder/$name") or die "could not copy $_: $!";
	}
	local ($ENV{GPUEXT_NVRTC}) = glob "$folder/libnvrtc.*";
	$node->stop;
	remove_tree($kernels);
	mkdir $kernels, 0750;
	append_to_file("$kernels/$_", '') for 1 .. 300;
	utime 0, 0, glob "$kernels/*";
	$node->start;
	is(kernel_of('verify', query_with(5, '')),
		$verified, 'NVRTC compiles from a folder that is not on the library path');
	is_deeply([ nvrtc_files() ], [ sort glob "$folder/*" ], 'with the builtins that are beside it');
}

local $ENV{GPUEXT_NVRTC} = 'no-such-library.so';
$node->restart;

SKIP:
{
	skip 'there is no NVRTC', 5 if $verified =~ /NVRTC was not found/;
	my @files = glob "$kernels/*";
	my @written = grep { -s } @files;

	is(scalar @files, 256, 'the files of older kernels have been removed');
	is(sprintf('%o', (stat $written[0])[2] & oct 777), '640', "a file has the data directory's permissions");
	is(kernel_of($on_gpu ? 'auto' : 'verify', query_with(5, '')),
		$verified, 'after a restart, a kernel needs no compiler');
	is_same($node, query_with(5, ''), 'and is right');

	truncate $_, 1000 for @written;
	$node->stop;
	my $offset = -s $node->logfile;
	$node->start;

	# With a GPU, the service reads the files before a query asks.
	kernel_of('verify', query_with(5, '')) unless $on_gpu;
	ok($node->wait_for_log(qr{file "gpuext.kernels/\d+" is damaged}, $offset), 'a torn file is reported');
}
is(kernel_of('verify', query_with(5, '')), 'precompiled: NVRTC was not found', 'without NVRTC');
is_same($node, query_with(5, ''), 'the precompiled kernels run');

$node->stop;
done_testing();
