"""A database of random tables, and the writes that change them."""

import random
import re
from dataclasses import dataclass, field

from values import Range, make_columns, quoted

ENCODINGS = ["UTF8", "LATIN1", "SQL_ASCII", "UTF8"]

# A server has only some of these.
LOCALES = {
    "UTF8": [
        "LOCALE 'C'",
        "LOCALE 'C.UTF-8'",
        "LOCALE 'en_US.UTF-8'",
        "LOCALE 'C' LOCALE_PROVIDER icu ICU_LOCALE 'sv'",
        "LOCALE 'C' LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'",
    ],
    "LATIN1": ["LOCALE 'C'", "LOCALE 'en_US.ISO-8859-1'", "LOCALE 'C' LOCALE_PROVIDER icu ICU_LOCALE 'de'"],
    "SQL_ASCII": ["LOCALE 'C'"],
}
CASELESS = "caseless"
COLLATIONS = {
    "bytes": 'FROM "C"',
    "posix": 'FROM "POSIX"',
    "points": "(locale = 'C.UTF-8')",
    "libc": "(locale = 'en_US.UTF-8')",
    "builtin": "(provider = builtin, locale = 'C.UTF-8')",
    "icu": "(provider = icu, locale = 'en')",
    CASELESS: "(provider = icu, locale = '@colStrength=secondary', deterministic = false)",
}
UTF8_ONLY = ["points", "libc", "builtin"]
NEED_ICU = ["icu", CASELESS]

# Tables are vacuumed only by the seeded writes.
STORAGE = "WITH (autovacuum_enabled = off, fillfactor = 90)"

# Beside each table's own key, which some get, these are drawn from.
INDEXES = [
    "(k)",
    "(word)",
    "(small, id)",
    "(i2 DESC)",
    "(dom) INCLUDE (id)",
    "(lower(word))",
    "(id) WHERE small > 1",
    "(d)",
    "(tz)",
    "USING hash (i8)",
    "(k DESC NULLS LAST, i2)",
    "(small, k)",
    "(small, dom, i8 DESC)",
    "(dom, lower(word))",
    "(small, abs(i2), k)",
    "(name, price)",
    "(n)",
    "(f8 NULLS FIRST)",
    "(c6)",
    "(word text_pattern_ops)",
    "(i8) WHERE price > 0 AND b",
    "USING brin (i2)",
    "USING gin (word gin_trgm_ops)",
    "USING gist (name gist_trgm_ops)",
]
INDEXED_COLUMNS = {"id", "k", "word", "small", "i2", "dom", "d", "tz", "i8", "name", "price", "n", "f8", "c6"}

FUNCTIONS = """
CREATE SEQUENCE tickets;
CREATE FUNCTION doubled(x int8) RETURNS int8 LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN x * 2;
CREATE FUNCTION cleaned(x text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN lower(btrim(x));
CREATE FUNCTION halved(x int8) RETURNS int8 LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS 'BEGIN RETURN x / 2; END';
CREATE FUNCTION squeezed(x text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$ BEGIN RETURN translate(x, ' a', ''); END $$;
CREATE FUNCTION edits(x text, y text) RETURNS int LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN coalesce(levenshtein(x, y), 0);
CREATE FUNCTION zone_hours() RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$ BEGIN RETURN extract(timezone_hour FROM timestamptz '2024-07-01 00:00+00'); END $$;
CREATE FUNCTION unless(x int8, refused int8) RETURNS int8 LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1
    AS 'BEGIN IF x = refused THEN RAISE data_exception; END IF; RETURN x; END';
CREATE FUNCTION ticket(t int8 DEFAULT nextval('tickets')) RETURNS int8 LANGUAGE sql IMMUTABLE RETURN t;
CREATE PROCEDURE start_over() LANGUAGE sql AS $$ SELECT setseed(0.5), setval('tickets', 1) $$"""

PARTITIONINGS = {
    "ranged": ("RANGE (id)", ["FOR VALUES FROM (MINVALUE) TO (40)", "FOR VALUES FROM (40) TO (130)", "DEFAULT"]),
    "listed": ("LIST (small)", ["FOR VALUES IN (0, NULL)", "FOR VALUES IN (1, 2)", "FOR VALUES IN (9)", "DEFAULT"]),
    "hashed": ("HASH (k)", [f"FOR VALUES WITH (MODULUS 3, REMAINDER {i})" for i in range(3)]),
}


@dataclass
class Table:
    name: str
    rows: int
    last_id: int = 0
    orders: list[list[str]] = field(default_factory=list)  # the keys of each whole B-tree


class Schema:
    """Creates a database through a session, whose history then holds all that it takes to make another."""

    def __init__(self, session, database, seed, encoding, scale):
        self.session = session
        self.rng = rng = random.Random(seed)
        self.collations = []
        self.create_database(database, encoding)
        major = int(session.rows("SHOW server_version_num")[0][0]) // 10000
        self.columns = make_columns(rng, encoding, self.collations, scale, major)
        sizes = {
            "nothing": 0,
            "single": 1,
            "tiny": rng.randint(4, 12),
            "few": rng.randint(20, 40),
            "indexed": rng.randint(60, 130) * scale,
            "plain": rng.randint(200, 300) * scale,
            "large": rng.randint(700, 1100) * scale,
            "unlogged": rng.randint(100, 260) * scale,
            "parent": rng.randint(60, 150) * scale,
            **{name: rng.randint(80, 240) * scale for name in PARTITIONINGS},
        }
        self.tables = [Table(name, rows) for name, rows in sizes.items()]
        for table in self.tables:
            self.create_table(table)
        session.keep("VACUUM ANALYZE " + ", ".join([*sizes, "child"]))

    def create_database(self, database, encoding):
        session = self.session
        session.keep(f"DROP DATABASE IF EXISTS {database}")
        for locale in self.rng.sample(LOCALES[encoding], len(LOCALES[encoding])):
            if session.attempt(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING '{encoding}' {locale}"):
                break
        session.connect(database, "SQL_ASCII" if encoding == "SQL_ASCII" else "UTF8")
        for extension in ["gpuext", "fuzzystrmatch", "pg_trgm", "unaccent", "citext"]:
            session.keep(f"CREATE EXTENSION {extension}")
        session.keep("SET jit = off; SET synchronous_commit = local")
        session.keep("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
        session.keep("SET min_parallel_index_scan_size = 0")
        session.keep("CREATE DOMAIN score AS int CHECK (VALUE >= 0)")
        # The labels' order is not that of their OIDs.
        session.keep("CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad'); ALTER TYPE mood ADD VALUE 'glum' BEFORE 'calm'")
        session.keep(FUNCTIONS)
        for name, definition in COLLATIONS.items():
            if (encoding != "UTF8" and name in UTF8_ONLY) or (encoding == "SQL_ASCII" and name in NEED_ICU):
                continue
            if session.attempt(f"CREATE COLLATION {name} {definition}"):
                self.collations.append(name)

    def definitions(self, columns):
        return ", ".join(f"{c.name} {c.type}{c.collation and ' COLLATE ' + c.collation}" for c in columns)

    def create_table(self, table):
        keep, name = self.session.keep, table.name
        columns = f"(id int NOT NULL, {self.definitions(self.columns)})"
        reordered = f"({self.definitions(self.columns[::-1])}, id int NOT NULL)"
        if name in PARTITIONINGS:
            method, bounds = PARTITIONINGS[name]
            keep(f"CREATE TABLE {name} {columns} PARTITION BY {method}")
            for i, bound in enumerate(bounds):
                keep(f"CREATE TABLE {name}_{i} {reordered if i == 1 else columns} {STORAGE}")
                keep(f"ALTER TABLE {name} ATTACH PARTITION {name}_{i} {bound}")
        else:
            keep(f"CREATE {'UNLOGGED ' if name == 'unlogged' else ''}TABLE {name} {columns} {STORAGE}")
        if name == "parent":
            keep(f"CREATE TABLE child {reordered} {STORAGE}; ALTER TABLE child INHERIT parent")
            keep(self.insertion(table, table.rows // 2, "child"))
        if table.rows:
            keep(self.insertion(table, table.rows - table.last_id))
        if name == "plain":
            # The rows so far lack the new column, and hold the dropped one.
            column = self.rng.choice(self.columns)
            default = quoted(self.rng.choice(column.values))
            keep(f"ALTER TABLE plain DROP {column.name}, ADD {self.definitions([column])} DEFAULT {default}")
        if name == "indexed" or (name not in ("listed", "hashed") and self.rng.random() < 0.4):
            keep(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
        elif name in PARTITIONINGS:
            keep(f"CREATE INDEX ON {name} (id); CREATE INDEX ON {name} (k)")
        for index in self.rng.sample(INDEXES, 15 if name == "indexed" else self.rng.choice([0, 1, 4, 9])):
            keep(f"CREATE INDEX ON {name} {index}")
            if index[0] == "(" and not re.search("WHERE|INCLUDE|_ops", index):
                table.orders.append(index[1:-1].split(", "))

    def insertion(self, table, count, target=None):
        rng = self.rng
        cells = [[str(table.last_id + i + 1) for i in range(count)]]
        table.last_id += count
        for column in self.columns:
            values = [value.replace("\\", "\\\\") for value in column.values]
            if column.range != Range.TAME and rng.random() < 0.5:
                values = rng.sample(values, len(values) * 2 // 3)
            nulls = rng.choice([0, 0, 0.03, 0.03, 0.2])
            cells.append(["\\N" if rng.random() < nulls else value for value in rng.choices(values, k=count)])
        rows = "".join("\t".join(row) + "\n" for row in zip(*cells, strict=True))
        return f"COPY {target or table.name} (id, {', '.join(c.name for c in self.columns)}) FROM STDIN;\n{rows}\\."

    def write(self):
        """Changes a few rows of a table, or what is cached of it."""
        rng = self.rng
        table = rng.choice([table for table in self.tables if table.rows > 12])
        column = rng.choice(self.columns)
        value = quoted(rng.choice([None, *rng.choices(column.values, k=4)]))
        first = rng.randint(1, table.last_id)
        some = rng.choice([f"id BETWEEN {first} AND {first + 3}", f"id % 97 = {first % 97}"])
        update = f"UPDATE {table.name} SET {column.name} = {value} WHERE {some}"
        statements = [
            update,
            update,
            f"BEGIN; {update}; ROLLBACK",
            f"DELETE FROM {table.name} WHERE {some}",
            None,
            f"VACUUM {table.name}",
            f"SELECT gpuext_prewarm('{table.name}')",
            f"SELECT gpuext_evict('{table.name}')",
        ]
        self.session.keep(rng.choice(statements) or self.insertion(table, rng.randint(1, 5)))
