# The rows of a chain reach the client with the bytes that core would send.
use strict;
use warnings;
use FindBin;
use lib $FindBin::RealBin;
use GpuTest;
use IO::Socket::UNIX;
use Test::More;

my $node = new_server('printing');

# Each column has seeded values.  Those at the limits are spread among them, so the printer never gives up.
my %columns = (
	bool => [ 'r < 0.5', 'true' ],
	int2 => [ '(r - 0.5) * 10 ^ (i % 5)', '-32768', '32767' ],
	int4 => [ '(r - 0.5) * 10 ^ (i % 10)', '-2147483648', '2147483647' ],
	int8 => [ '(r - 0.5) * 10 ^ (i % 19)', '-9223372036854775808', '9223372036854775807' ],
	float4 => [ '(r - 0.5) * 10 ^ (i % 60 - 30)', qw(NaN Infinity -Infinity -0 1e-45) ],
	float8 => [ '(r - 0.5) * 10 ^ (i % 600 - 300)', qw(NaN Infinity -Infinity -0 -2.2250738585072014e-308) ],
	numeric => [
		'round(((r - 0.5) * 10 ^ (i % 17 - i % 21))::numeric, i % 21)',
		qw(0 0.000 10000 NaN Infinity -Infinity 288230376151711743 -288230376151711743 288230376151711744),
		qw(1e-20 -1e-21 1.000000000000000000000 1e300)
	],
	date => [
		"date '0001-01-01' + (r * 3652058)::int",
		qw(infinity -infinity 0001-01-01 9999-12-31 10000-01-01 2000-02-29),
		'0001-12-31 BC'
	],
	map({
			$_ => [
				"timestamp '0001-01-01' + make_interval(days => (r * 3652000)::int,
					secs => round((random() * 86400)::numeric, i % 7))",
				qw(infinity -infinity 0001-01-01 10000-01-01 1999-12-31 2000-01-01),
				'9999-12-31 23:59:59.999999', '1999-12-31 23:59:59.999999',
				'2000-01-01 00:00:00.000001', '0001-12-31 23:59:59.9 BC'
			]
	} qw(timestamp timestamptz)),
	map({ $_ => [ "repeat(chr(224 + i % 20), i % 9) || i", '', ' ' ] } qw(text varchar char(14))),
	interval => [ 'make_interval(secs => r)', '1 year' ]
);

$node->safe_psql('postgres', 'CREATE EXTENSION gpuext');
my $targets = join ', ', map {
	my ($formula, @limits) = @{ $columns{$_} };
	"CASE WHEN i % 20 = 0 THEN ('{"
	  . join(',', map { qq{"$_"} } @limits)
	  . "}'::${_}[])[i / 20] ELSE ($formula)::$_ END AS \"$_\""
} sort keys %columns;
$node->safe_psql(
	'postgres', qq{
	SELECT setseed(0.18);
	CREATE TABLE samples AS SELECT i, $targets FROM (SELECT i, random() AS r FROM generate_series(1, 3000) i) s;
	CREATE TABLE long AS SELECT i, repeat('x', 8000 + i) AS packed FROM generate_series(1, 300) i;
	VACUUM ANALYZE}
);

for my $type (sort keys %columns)
{
	is_same($node, qq{SELECT "$type" FROM samples ORDER BY -i}, $type);
	is_same($node, qq{SELECT i, "$type" FROM samples ORDER BY i DESC}, "$type, from records");
}
is_same($node, 'SELECT * FROM long ORDER BY -i', 'compressed strings');
is_same(
	$node,
	"SELECT CASE WHEN i % 10 = 0 THEN packed || '' ELSE '' END, i, i / 7.0::float8 FROM long ORDER BY -i",
	'rows around the largest message'
);

# Who has sent the rows: how many the printer did, and how many of those it took from records.
sub printed
{
	my ($query) = @_;
	my (undef, $rows, $messages) =
	  $node->psql('postgres', "SET client_min_messages = debug1; $query;\n\\echo :ROW_COUNT", on_error_die => 1);

	is(
		$rows,
		$node->safe_psql('postgres', "SET gpuext.mode = off; $query;\n\\echo :ROW_COUNT"),
		"rows and count of $query"
	);
	return $messages =~ /gpuext printed (\d+) rows, (\d+) of them from records/;
}

for (
	[ 'SELECT i, "int8", "text", "char(14)" FROM samples ORDER BY i DESC', 3000, 3000, 2990, 2999, 'a whole chain' ],
	[
		'SELECT i, "numeric" FROM samples ORDER BY i DESC',
		2900, 2999, 2800, 2990, 'some values that core has to fetch or send'
	],
	[ 'SELECT "int8" FROM samples ORDER BY i DESC', 3000, 3000, 0, 0, 'a column that is filtered out' ],
	[ 'SELECT i FROM samples ORDER BY i DESC OFFSET 5 LIMIT 2000', 2000, 2000, 0, 0, 'a node above the chain' ],
	[ 'SELECT i, md5("text") FROM samples ORDER BY i DESC', 3000, 3000, 0, 0, 'a column that core computes' ]
  )
{
	my ($query, $least, $most, $least_taken, $most_taken, $name) = @$_;
	my ($pipelines, $rows, $taken) = with_pipelines($node, sub { printed($query) });

	is($pipelines, 1, "a device runs $query");
	ok($rows >= $least && $rows <= $most && $taken >= $least_taken && $taken <= $most_taken, $name)
	  or diag("$rows, $taken");
}

# The data rows of a statement in the extended protocol, with its results in a format.
sub raw_rows
{
	my ($options, $query, $format) = @_;
	my $socket = IO::Socket::UNIX->new($node->host . '/.s.PGSQL.' . $node->port) or die $!;
	my $message = sub { $_[0] . pack('N', 4 + length $_[1]) . $_[1] };
	my $user = $node->safe_psql('postgres', 'SELECT current_user');
	my $rows = '';

	print $socket $message->('',
		pack('N(Z*)7', 3 << 16, user => $user, database => 'postgres', options => $options, '')),
	  $message->('P', pack('Z*Z*n', '', $query, 0)), $message->('B', pack('Z*Z*n4', '', '', 0, 0, 1, $format)),
	  $message->('E', pack('Z*N', '', 0)), $message->('S', ''), $message->('X', '');
	while (read($socket, my $head, 5))
	{
		my ($kind, $size) = unpack 'aN', $head;

		read($socket, my $body, $size - 4);
		die $body if $kind eq 'E';
		$rows .= "$size $body" if $kind eq 'D';
	}
	return $rows;
}

for (
	[ '', 'int4, numeric, text, timestamp', 0 ],
	[ '', 'int4, numeric, text, timestamp', 1 ],
	[ '-c client_encoding=LATIN1', 'text', 0 ],
	[ '-c extra_float_digits=0', 'float4', 0 ],
	[ '-c extra_float_digits=-3', 'float8', 0 ],
	[ '-c datestyle=German', 'date', 0 ],
	[ '-c datestyle=SQL,DMY', 'timestamp', 0 ],
	[ '-c timezone=Asia/Kathmandu', 'timestamptz', 0 ],
	[ '-c timezone=America/St_Johns -c datestyle=Postgres', 'timestamptz', 0 ]
  )
{
	my ($options, $names, $format) = @$_;
	my $query = 'SELECT ' . $names =~ s/\w+/"$&"/gr . ' FROM samples ORDER BY -i';
	my $expected = raw_rows("$options -c gpuext.mode=off", $query, $format);
	my ($pipelines, $got) = with_pipelines($node, sub { raw_rows($options, $query, $format) });

	ok($pipelines == 1 && $expected ne '' && $got eq $expected, "$names in format $format $options");
}
done_testing();
