"""Prints a seeded schema and ordinary queries on it.  Each has one right answer, up to the order of its rows."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from schemas import EPOCH, KINDS, LINE, MINUTES, MOST_AMOUNT, STATUSES, SYLLABLES, TAGS, Schema, Table, make_schema

# A query without an index to help it compares about so many pairs for each row of the largest table.
PAIRS_PER_ROW = 2


@dataclass(frozen=True)
class Case:
    kind: str
    sql: str


class Writer:
    """Its kinds of query call the first table a, and the others b and c."""

    def __init__(self, schema: Schema, seed: int) -> None:
        self.tables = schema.tables
        self.random = Random(f"queries {seed}")

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def table(self) -> Table:
        return self.random.choices(self.tables, [1 / (place + 1) for place in range(len(self.tables))])[0]

    def family(self) -> tuple[Table, Table]:
        child = self.tables[0] if self.random.random() < 0.5 else self.random.choice(self.tables[:-1])
        return child, self.tables[child.parent]

    def word(self, syllables: int = 4) -> str:
        return "".join(self.random.choices(SYLLABLES, k=syllables))

    def limit(self) -> str:
        return f"LIMIT {self.pick('1', '5', '20', '100')}"

    def about(self, alias: str, table: Table, rows: float) -> str:
        """A condition that about so many rows meet."""
        share = min(rows / table.rows, 1)

        def between(column: str, limit: int, form: str = "{}") -> str:
            width = math.ceil(limit * share)
            first = self.random.randint(0, limit - width)
            return f"{alias}.{column} BETWEEN {form.format(first + 1)} AND {form.format(first + width)}"

        times = between("at", MINUTES, f"{EPOCH} + interval '{{}} min'")
        return self.pick(between("id", table.rows), between("lo", LINE), times)

    def narrow(self, alias: str, table: Table) -> str:
        number = self.random.randrange
        return self.pick(
            self.about(alias, table, 10 ** self.random.uniform(0, 3)),
            self.about(alias, table, table.rows / 100),
            f"{alias}.ref = {1 + number(self.tables[table.parent].rows)}",
            f"{alias}.id IN ({', '.join(str(1 + number(table.rows)) for _ in range(8))})",
            f"{alias}.id % 1000 = {number(min(table.rows, 1000))}",
            f"lower({alias}.code) = 'c-{1 + number(table.rows)}'",
            f"{alias}.name LIKE '{self.word(2)}%'",
            f"{alias}.amount > {MOST_AMOUNT - 1 - number(100)}",
            f"{alias}.status = 'open' AND {alias}.at > {EPOCH} + interval '{MINUTES - number(MINUTES // 5)} min'",
            f"{alias}.kind = {number(KINDS)} AND {alias}.at < {EPOCH} + interval '{number(MINUTES // 10)} min'",
            f"{alias}.span && int4range({(point := number(LINE))}, {point + LINE // 500})",
            f"{alias}.tags @> ARRAY[{number(TAGS)}]",
        )

    def wide(self, alias: str, table: Table) -> str:
        number = self.random.randrange
        return self.pick(
            self.about(alias, table, table.rows * self.random.uniform(0.1, 0.9)),
            f"{alias}.kind < {1 + number(KINDS)}",
            f"{alias}.kind < 4 AND {alias}.qty < 20",
            f"{alias}.status <> '{self.pick(*STATUSES)}'",
            f"{alias}.amount > {number(MOST_AMOUNT)}",
            f"({alias}.qty > {number(100)} OR {alias}.status = 'held')",
            f"{alias}.name LIKE '%{self.word(1)}%'",
            f"{alias}.name ~ '({self.word(1)}|{self.word(1)})$'",
            f"NOT {alias}.tags && ARRAY[0, {number(TAGS)}]",
        )

    def where(self, alias: str, table: Table) -> str:
        narrow, wide = self.narrow(alias, table), self.wide(alias, table)
        return self.pick(narrow, narrow, wide, wide, f"{narrow} AND {wide}", "true")

    def driving(self, outer: Table, inner: Table, *indexes: str) -> str:
        """Keeps as many rows of a as PostgreSQL can look up in b, with one of these indexes or without."""
        if set(indexes) & {"id", *inner.indexes}:
            return self.about("a", outer, 10 ** self.random.uniform(0, 3.3))
        return self.about("a", outer, self.tables[0].rows * PAIRS_PER_ROW / inner.rows)

    def measures(self, alias: str) -> str:
        forms = ["count(*)", "sum(#.amount)", "avg(#.qty)", "max(#.at)", "min(#.name)", "count(DISTINCT #.kind)"]
        return ", ".join(self.random.sample(forms, self.random.randint(1, 2))).replace("#", alias)

    def finish(self, source: str, *aliases: str) -> str:
        """The aliases' ids tell the rows apart."""
        one, other = self.pick(*aliases), self.pick(*aliases)
        ids = ", ".join(f"{alias}.id" for alias in aliases)
        key = self.pick(f"{one}.kind", f"{one}.status", f"date_trunc('month', {one}.at)")
        order = self.pick(f"{one}.at", f"{one}.at DESC", f"{one}.amount DESC", f"{one}.name", f"{one}.id")
        return self.pick(
            f"SELECT {self.measures(one)} FROM {source}",
            f"SELECT {key}, {self.measures(other)} FROM {source} GROUP BY 1",
            f"SELECT {one}.ref, sum({other}.amount) FROM {source} GROUP BY 1 ORDER BY 2 DESC, 1 {self.limit()}",
            f"SELECT {ids}, {other}.name FROM {source} ORDER BY {order}, {ids} {self.limit()}",
        )

    def scan(self) -> str:
        a = self.table()
        return self.finish(f"{a.name} a WHERE {self.where('a', a)}", "a")

    def key_join(self) -> str:
        a, b = self.family()
        join = f"{a.name} a {self.pick('JOIN', 'JOIN', 'LEFT JOIN')} {b.name} b ON b.id = a.ref"
        return self.finish(f"{join} AND {self.where('b', b)} WHERE {self.where('a', a)}", "a", "b")

    def chain(self) -> str:
        a, b = self.family()
        c = self.tables[b.parent]
        joins = f"{a.name} a JOIN {b.name} b ON b.id = a.ref JOIN {c.name} c ON c.id = b.ref"
        return self.finish(f"{joins} WHERE {self.where('a', a)} AND {self.where('c', c)}", "a", "b", "c")

    def listing(self) -> str:
        a, b = self.family()
        join = f"{a.name} a JOIN {b.name} b ON b.id = a.ref"
        return f"SELECT a.id, a.at, a.tags, b.name FROM {join} WHERE {self.narrow('a', a)}"

    def loose_join(self, *conditions: tuple[str, str]) -> str:
        """Each condition comes with the index of b that serves it."""
        a, b = self.table(), self.table()
        condition, index = self.random.choice(conditions)
        return self.finish(f"{a.name} a JOIN {b.name} b ON {condition} WHERE {self.driving(a, b, index)}", "a", "b")

    def range_join(self) -> str:
        return self.loose_join(
            ("b.lo BETWEEN a.lo AND a.lo + 50", "lo"),
            ("b.at >= a.at AND b.at < a.at + interval '20 min'", "at"),
            ("b.kind = a.kind AND b.at BETWEEN a.at - interval '1 hour' AND a.at", "kind_at"),
            ("b.id BETWEEN a.id - 2 AND a.id + 2", "id"),
            ("a.lo BETWEEN b.lo AND b.hi", ""),
        )

    def odd_join(self) -> str:
        return self.loose_join(
            ("b.span @> a.lo", "span"),
            ("b.span && a.span AND b.kind = a.kind", "span"),
            ("b.tags && a.tags AND b.status = a.status AND b.kind = a.kind", "tags"),
            ("lower(b.code) = lower(a.code)", "code"),
            ("(b.id = a.ref OR b.id = a.id)", "id"),
            ("b.id = a.ref AND b.name ~ left(a.name, 1)", "id"),
        )

    def exists(self) -> str:
        b, a = self.family()
        test = self.pick(
            f"EXISTS (SELECT FROM {b.name} b WHERE b.ref = a.id AND {self.where('b', b)})",
            f"NOT EXISTS (SELECT FROM {b.name} b WHERE b.ref = a.id AND {self.where('b', b)})",
            f"EXISTS (SELECT FROM {b.name} b WHERE b.ref = a.id AND b.amount > a.amount)",
            f"a.id IN (SELECT b.ref FROM {b.name} b WHERE {self.where('b', b)})",
            f"a.id NOT IN (SELECT b.ref FROM {b.name} b WHERE {self.narrow('b', b)})",
        )
        return self.finish(f"{a.name} a WHERE {self.where('a', a)} AND {test}", "a")

    def correlated(self) -> str:
        b, a = self.family()
        inner = f"FROM {b.name} b WHERE b.ref = a.id AND {self.wide('b', b)}"
        outer = f"{a.name} a WHERE {self.driving(a, b, 'ref', 'ref_at')}"
        return self.pick(
            f"SELECT a.id, (SELECT {self.pick('count(*)', 'max(b.at)', 'sum(b.amount)')} {inner}) FROM {outer}",
            self.finish(f"{outer} AND a.amount > (SELECT avg(b.amount) {inner})", "a"),
            self.finish(f"{outer} AND (a.kind = 0 OR EXISTS (SELECT {inner}))", "a"),
        )

    def first_match(self) -> str:
        a, b = self.family()
        join = f"{a.name} a JOIN {b.name} b ON b.id = a.ref WHERE {self.where('b', b)}"
        return self.pick(
            f"SELECT a.id, a.name FROM {a.name} a WHERE {self.where('a', a)} ORDER BY a.id {self.limit()}",
            f"SELECT a.id, b.name FROM {join} ORDER BY a.id {self.pick('ASC', 'DESC')} {self.limit()}",
            f"SELECT {self.pick('min(a.id)', 'max(a.at)')} FROM {a.name} a WHERE {self.where('a', a)}",
            f"SELECT EXISTS (SELECT FROM {join} AND {self.wide('a', a)})",
        )

    def lateral(self) -> str:
        b, a = self.family()
        inner, indexes = self.random.choice(
            [
                ("b.ref = a.id ORDER BY b.at DESC, b.id LIMIT 3", ["ref", "ref_at"]),
                ("b.at >= a.at ORDER BY b.at, b.id LIMIT 1", ["at"]),
                ("b.id > a.id AND b.kind = a.kind ORDER BY b.id LIMIT 1", ["id"]),
            ]
        )
        source = f"{a.name} a, LATERAL (SELECT * FROM {b.name} b WHERE {inner}) b"
        return self.finish(f"{source} WHERE {self.driving(a, b, *indexes)}", "a", "b")

    def common_table(self) -> str:
        b, a = self.family()
        sums = f"SELECT b.ref, sum(b.amount) AS total FROM {b.name} b WHERE {self.where('b', b)} GROUP BY 1"
        above = self.pick("", " AND s.total > (SELECT avg(total) FROM s)")
        rest = self.finish(f"{a.name} a JOIN s ON s.ref = a.id WHERE {self.where('a', a)}{above}", "a")
        return f"WITH s AS {self.pick('', 'MATERIALIZED ')}({sums}) {rest}"

    def fuzzy(self) -> str:
        a, b = self.table(), self.table()
        distance = f"levenshtein(a.name, '{self.word()}')"
        near = "levenshtein(a.name, b.name) <= 2"
        return self.pick(
            self.finish(f"{a.name} a WHERE {distance} <= 3 AND {self.where('a', a)}", "a"),
            f"SELECT a.id FROM {a.name} a WHERE {self.where('a', a)} ORDER BY {distance}, a.id {self.limit()}",
            f"SELECT a.id FROM {a.name} a WHERE {distance} <= 6 ORDER BY a.id {self.limit()}",
            self.loose_join((f"{near} AND b.id BETWEEN a.id + 1 AND a.id + 20", "id"), (near, "")),
            f"SELECT a.id, (SELECT min(b.id) FROM {b.name} b WHERE levenshtein(a.name, b.name) <= 5)"
            f" FROM {a.name} a WHERE {self.about('a', a, 30)}",
        )

    def case(self) -> Case:
        kinds: list[Callable[[], str]] = [self.scan, self.key_join, self.key_join, self.chain, self.listing]
        kinds += [self.range_join, self.odd_join, self.exists, self.correlated, self.first_match, self.lateral]
        write = self.random.choice([*kinds, self.common_table, self.fuzzy])
        return Case(write.__name__, write().replace(" AND true", "").replace(" WHERE true AND", " WHERE"))


def make_cases(schema: Schema, seed: int, count: int) -> list[Case]:
    writer = Writer(schema, seed)
    return [writer.case() for _ in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("rows", type=int, help="the most that a table may have")
    parser.add_argument("queries", type=int)
    options = parser.parse_args()
    schema = make_schema(options.seed, options.rows)
    print(schema.script + schema.warming, end="")
    for case in make_cases(schema, options.seed, options.queries):
        print(f"-- {case.kind}\n{case.sql};")


if __name__ == "__main__":
    main()
