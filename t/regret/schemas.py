"""Seeded schemas: tables of very different sizes, with the same columns but other distributions and indexes."""

from dataclasses import dataclass
from random import Random

SYLLABLES = ["an", "ber", "co", "da", "el", "fi", "gor", "ha", "in", "jo", "ka", "lu", "mar", "ne", "os", "pe"]
STATUSES = ["done", "paid", "sent", "held", "open"]  # from common to rare
KINDS = 20
TAGS = 2_000
MOST_AMOUNT = 10_000
MINUTES = 500_000  # that the times cover
LINE = 1_000_000  # on which the ranges lie
EPOCH = "timestamp '2024-01-01'"

INDEXES = {
    "ref": "(ref)",
    "ref_at": "(ref, at)",
    "at": "(at)",
    "kind_at": "(kind, at)",
    "amount": "(amount)",
    "lo": "(lo)",
    "name": "(name text_pattern_ops)",
    "open": "(at) WHERE status = 'open'",
    "code": "(lower(code))",
    "bucket": "((id % 1000))",
    "span": "USING gist (span)",
    "tags": "USING gin (tags)",
}


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    parent: int  # the place of the table that ref points to
    indexes: tuple[str, ...]
    script: str


@dataclass(frozen=True)
class Schema:
    name: str
    tables: tuple[Table, ...]  # from large to small

    @property
    def script(self) -> str:
        return f"CREATE SCHEMA {self.name};\n" + "".join(table.script for table in self.tables)

    @property
    def warming(self) -> str:
        """No older transaction may be open."""
        return "".join(
            f"VACUUM ANALYZE {table.name};\nSELECT gpuext_prewarm('{table.name}') \\g /dev/null\n"
            for table in self.tables
        )


def make_table(random: Random, name: str, rows: int, parent: int, parent_rows: int) -> Table:
    def below(limit: int, skew: int = 1) -> str:
        """By a hash, which unlike random() is the same in every release."""
        share = f"(hashint4extended(id, {random.randrange(10**6)}) & 1073741823) / 1073741824::float8"
        return f"floor({limit} * ({share}) ^ {skew})::int"

    def rising(limit: int) -> str:
        return f"((id - 1)::bigint * {limit} / {rows})::int"

    def one_of(words: list[str], skew: int = 1) -> str:
        return f"('{{{','.join(words)}}}'::text[])[1 + {below(len(words), skew)}]"

    width = max(LINE // rows, 1) * random.choice([1, 2, 5])
    drawn = {
        "ref": "1 + " + random.choice([below(parent_rows), below(parent_rows, 3), rising(parent_rows)]),
        "kind": below(KINDS, random.choice([1, 4])),
        "minute": random.choice([rising(MINUTES), f"{rising(MINUTES)} + {below(1000)}", below(MINUTES)]),
        "lo": random.choice([rising(LINE), below(LINE)]),
        "width": f"1 + {below(width)}",
    }
    quantity = random.choice([below(100), f"kind * 5 + {below(5)}", f"nullif({below(100, 2)}, 1)"])
    indexes = tuple(index for index in INDEXES if random.random() < 0.55)
    script = f"""CREATE TABLE {name} AS SELECT id, ref, kind, {quantity} AS qty,
    ({below(MOST_AMOUNT * 100, random.choice([1, 3]))} / 100.0)::numeric(10,2) AS amount,
    {EPOCH} + minute * interval '1 minute' AS at, {one_of(STATUSES, 6)} AS status,
    {" || ".join(one_of(SYLLABLES) for _ in range(4))} AS name, 'C-' || id AS code,
    lo, lo + width AS hi, int4range(lo, lo + width) AS span, ARRAY[{below(TAGS)}, {below(TAGS, 2)}] AS tags
  FROM (SELECT id, {", ".join(f"{value} AS {column}" for column, value in drawn.items())}
    FROM generate_series(1, {rows}) id OFFSET 0) drawn;
ALTER TABLE {name} ADD PRIMARY KEY (id);
""" + "".join(f"CREATE INDEX ON {name} {INDEXES[index]};\n" for index in indexes)
    return Table(name, rows, parent, indexes, script)


def make_schema(seed: int, most_rows: int) -> Schema:
    random, name = Random(f"schema {seed}"), f"regret_{seed}"
    sizes = [max(int(most_rows * random.uniform(0.3, 1)), 100)]
    for _ in range(random.randint(1, 4)):
        sizes.append(max(sizes[-1] // random.choice([2, 5, 10, 40]), 10))
    tables = []
    for place, rows in enumerate(sizes):
        parent = min(place + random.choice([1, 1, 2]), len(sizes) - 1)
        tables.append(make_table(random, f"{name}.t{place}", rows, parent, sizes[parent]))
    return Schema(name, tuple(tables))
