"""The columns that every table has, and the values that they draw from."""

import enum
import json
import uuid
from dataclasses import dataclass


class Range(enum.IntEnum):
    TAME = 0  # a little arithmetic raises no error
    EDGE = 1  # a device holds them, but arithmetic may fail
    ANY = 2  # some are undecided on a device


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: str  # expressions of one kind can be compared
    values: list[str]
    range: Range = Range.TAME
    collation: str = ""
    exact: bool = False  # floats whose sum is the same in any order


def words(text):
    return text.split()


def items(text):
    return [item.strip() for item in text.split(",")]


def quoted(value):
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


EDGE_INT2 = words("-32768 -32767 32767 32766 181 182 -1 0 1")
EDGE_INT4 = words("-2147483648 -2147483647 2147483647 2147483646 46341 65536 16777217 32768 -32769 -1 0 1")
EDGE_INT8 = words(
    """-9223372036854775808 -9223372036854775807 9223372036854775807 9223372036854775806 4294967296 4294967297
    2147483648 -2147483649 3037000500 9007199254740993 99999999999999999 100000000000000000 -1 0 1"""
)
SPECIAL_FLOATS = words("NaN -NaN Infinity -Infinity -0 0")
EDGE_FLOAT4 = words("3.4028235e38 -3.4028235e38 1e-45 1.1754944e-38 16777216 2147483648 -2147483648 32767.5 0.1 1e20")
EDGE_FLOAT8 = words(
    """1.7976931348623157e308 -1.7976931348623157e308 5e-324 2.2250738585072014e-308 1e-200 1e155 3.5e38 1e-46
    9223372036854775808 -9223372036854775808 9007199254740992 2147483647.5 -2147483648.5 0.49999999999999994 0.1"""
)
EDGE_NUMERIC = words(
    """99999999999999999 -99999999999999999 9999999999999999.9 0.99999999999999999 0.00000000000000000001
    -0.00099999999999999999 0.00000000000000000000 2147483647.5 -2147483648.49 32767.5 316227766.02 10000 0.0001
    9007199254740993 10000000000000000 1.0000000000000000 0.5 -0.5"""
)
WIDE_NUMERIC = words(
    """NaN Infinity -Infinity 1e17 1e30 -1e-30 1e300 1e-21 9223372036854775807.5 123456789012345678
    0.000000000000000000000000 1.000000000000000000000000 2.50000000000000000000
    99999999999999999999999999999999999999 -1234567890123456789.0123456789012345678"""
)

# Changes of the clocks, ends of ISO years, leap days, and the epochs.
NOTABLE_DAYS = words(
    """2024-03-10 2024-03-31 2024-10-27 2024-11-03 2024-04-07 2024-02-29 2024-01-31 2021-01-03 2024-12-30 2011-12-30
    2018-11-04 2018-02-18 2014-10-26 2000-01-01 1999-12-31 1970-01-01"""
)
FAR_DAYS = items(
    """0001-01-01, 0001-12-31 BC, 0005-02-29 BC, 3399-06-01 BC, 3401-06-01 BC, 1582-10-10, 1883-11-18, 1893-04-01,
    1900-02-28, 1916-04-30, 1945-05-24, 2037-10-25, 2038-03-28, 2100-03-01, 2199-10-27, 2201-03-29, 2285-06-01,
    9999-12-31, 28999-12-31, 29001-01-01"""
)
EDGE_DAYS = items("infinity, -infinity, 4714-11-24 BC, 294276-12-31, 294277-01-01, 5874897-12-31")
EDGE_MOMENTS = items("infinity, -infinity, 4714-11-24 00:00+00 BC, 294276-12-31 23:59:59.999999+00")

MOODS = words("sad glum calm glad")

# Д and Ҕ share a symbol in the search layout, and so do é and ĩ.
ALPHABETS = {"UTF8": "aAbB éÉĩДҔ語😀_%", "LATIN1": "aAbB éÉñÿ_%", "SQL_ASCII": "aAbB éД_%"}


def spell(rng, alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def mistyped(rng, string, alphabet):
    letters = list(string)
    for _ in range(rng.randrange(3)):
        place = rng.randint(0, len(letters))
        if rng.random() < 0.25:
            letters[place : place + 2] = letters[place : place + 2][::-1]
        else:
            letters[place : place + rng.randrange(2)] = rng.choices(alphabet, k=rng.randrange(2))
    return "".join(letters)


def similar_strings(rng, alphabet, lengths, count):
    stems = [spell(rng, alphabet, rng.choice(lengths)) for _ in range(count // 4)]
    return ["", *(mistyped(rng, rng.choice(stems), alphabet) for _ in range(count))]


def time_of_day(rng):
    if rng.random() < 0.2:
        return rng.choice(["00:00", "02:00", "01:00", "23:59:59.999999", "00:00:00.000001", "12:00:00.5"])
    return f"{rng.choice([0, 1, 2, 3, 6, 7, 15, 22, 23]):02}:{rng.randrange(60):02}:{rng.choice([0, 0, 30, 59]):02}"


def moments(rng, days, count):
    """A timestamp without a zone ignores the offset."""
    chosen = (rng.choice(days).partition(" ") for _ in range(count))
    return [f"{day} {time_of_day(rng)}+00 {era}".strip() for day, _, era in chosen]


def number_columns(rng, scale):
    def integers(low, high):
        return [str(number) for number in range(low, high + 1)]

    def fractions(denominator, most, count):
        return [str(rng.randint(-most, most) / denominator) for _ in range(count)]

    def decimals(scales, count):
        return [f"{rng.randint(-160, 160) / 8:.{rng.choice(scales)}f}" for _ in range(count)]

    few = integers(-3, 6)
    offset = rng.choice([0, 0, -100, 900])
    return [
        Column("k", "int", "int", integers(offset, offset + 200 * scale)),
        Column("small", "int2", "int", integers(0, 4)),
        Column("i2", "int2", "int", integers(-40, 40)),
        Column("i8", "int8", "int", integers(-60, 200)),
        Column("dom", "score", "int", integers(0, 30)),
        Column("i2_edge", "int2", "int", EDGE_INT2 + few, Range.EDGE),
        Column("i4_edge", "int4", "int", EDGE_INT4 + few, Range.EDGE),
        Column("i8_edge", "int8", "int", EDGE_INT8 + few, Range.EDGE),
        Column("f4", "float4", "float", fractions(4, 60, 60) + ["-0"] * rng.randrange(2), exact=True),
        Column("f8", "float8", "float", fractions(8, 200, 120) + ["-0", "0"] * rng.randrange(2), exact=True),
        Column("tenths", "float8", "float", fractions(10, 100, 60)),
        Column("special", "float8", "float", SPECIAL_FLOATS + fractions(2, 20, 30), Range.EDGE, exact=True),
        Column("f4_edge", "float4", "float", SPECIAL_FLOATS + EDGE_FLOAT4 + few, Range.EDGE),
        Column("f8_edge", "float8", "float", SPECIAL_FLOATS + EDGE_FLOAT8 + few, Range.EDGE),
        Column("price", "numeric(9,2)", "numeric", decimals([2], 100)),
        Column("n", "numeric", "numeric", decimals([0, 1, 3, 4, 5], 100) + few),
        Column("n_edge", "numeric", "numeric", EDGE_NUMERIC + few, Range.EDGE),
        Column("n_wide", "numeric", "numeric", WIDE_NUMERIC + decimals([1, 3], 40) + few, Range.ANY),
    ]


def time_columns(rng):
    near = rng.sample(NOTABLE_DAYS, 8)
    days = near + [f"{rng.choice([1999, 2024])}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}" for _ in range(40)]
    instants = moments(rng, near, 90) + moments(rng, days, 30)
    far = moments(rng, FAR_DAYS, 40)
    return [
        Column("d", "date", "date", days),
        Column("d_far", "date", "date", FAR_DAYS + near),
        Column("d_edge", "date", "date", EDGE_DAYS + near, Range.EDGE),
        Column("t", "time", "time", ["24:00", *(time_of_day(rng) for _ in range(60))]),
        Column("ts", "timestamp", "timestamp", instants),
        Column("ts_far", "timestamp", "timestamp", far),
        Column("ts_edge", "timestamp", "timestamp", EDGE_MOMENTS + instants[:12], Range.EDGE),
        Column("tz", "timestamptz", "timestamptz", instants),
        Column("tz_far", "timestamptz", "timestamptz", far),
        Column("tz_edge", "timestamptz", "timestamptz", EDGE_MOMENTS + instants[:12], Range.EDGE),
    ]


def string_columns(rng, encoding, collations, scale):
    alphabet = ALPHABETS[encoding]
    plain = similar_strings(rng, "abcdeq", range(1, 15), 160 * scale)
    names = similar_strings(rng, alphabet, range(9), 80)
    short = [spell(rng, "aAbé ", rng.randrange(4)) for _ in range(50)]
    prefixed = [rng.choice(["", "prefix7", "prefix 8", "a common prefix "]) + string for string in short]

    # In SQL_ASCII a character is a byte.
    letters = "abcdefgh " + ("" if encoding == "SQL_ASCII" else rng.choice(["", alphabet]))
    titles = similar_strings(rng, letters, [15, 31, 33, 63, 65], 24) + names[:10]
    titles += [string[:255] for string in similar_strings(rng, letters, [129, 255], 4)]

    # The repetitive ones are compressed, and the other goes out of line.  The last two differ only at the end.
    overlong = ["a" * 256, letters[-1] * 255, spell(rng, letters, 5000), "ab" * 2000, "ab" * 2000 + "c"]
    octets = ["\\x" + spell(rng, ["00", "00", "61", "7f", "80", "ff"], rng.randrange(10)) for _ in range(50)]
    long_octets = ["\\x" + "00" * length for length in (1020, 1021, 5000)]
    uuids = [0, 2**128 - 1, 2**127, 2**63, 2**64, *(rng.getrandbits(128) for _ in range(60))]
    return [
        Column("word", "text", "text", plain),
        Column("name", "varchar(30)", "text", names),
        Column("s", "text", "text", prefixed),
        Column("title", "text", "text", titles, Range.EDGE),
        Column("long", "text", "text", overlong + plain[:60], Range.ANY),
        *(Column(f"s_{name}", "text", "text", short + names[:30], collation=name) for name in collations),
        Column("c6", "char(6)", "char", short),
        Column("c9", "char(9)", "char", short),
        Column("y", "bytea", "bytea", octets),
        Column("y_long", "bytea", "bytea", long_octets + octets, Range.ANY),
        Column("u", "uuid", "uuid", [str(uuid.UUID(int=number)) for number in uuids]),
    ]


def other_columns(rng, encoding, major):
    def address():
        if rng.random() < 0.2:
            return f"::{rng.randrange(3)}:1/{rng.choice([100, 114, 128])}"
        return f"10.{rng.choice([0, 128, 255])}.0.{rng.randrange(3)}/{rng.choice([8, 9, 24, 32])}"

    def document():
        members = {"city": spell(rng, "abé", rng.randrange(4)), "n": rng.randint(-5, 20), "home": {"floor": None}}
        return json.dumps({k: v for k, v in members.items() if rng.random() < 0.9}, ensure_ascii=False)

    spans = [f"{rng.choice([0, 0, 1, -12])} mons {rng.choice([0, 1, 30])} days {h * 6} hours" for h in range(-20, 20)]
    spans += ["infinity", "-infinity"] * (major >= 17)
    return [
        Column("span", "interval", "interval", spans),
        Column("mood", "mood", "enum", MOODS),
        Column("email", "citext", "citext", [spell(rng, ALPHABETS[encoding][:7], rng.randrange(4)) for _ in range(50)]),
        Column("host", "inet", "inet", [address() for _ in range(30)]),
        Column("doc", "jsonb", "jsonb", [document() for _ in range(40)]),
    ]


def make_columns(rng, encoding, collations, scale, major):
    """Tables and constants draw from the same few values, so that keys match."""
    return [
        *number_columns(rng, scale),
        *time_columns(rng),
        *string_columns(rng, encoding, collations, scale),
        Column("b", "bool", "bool", ["true", "false"]),
        *other_columns(rng, encoding, major),
    ]
