"""Random FROM and WHERE clauses, whose joins stay small enough to be quick."""

import re
from dataclasses import dataclass, field, replace

from expressions import Expressions, Term
from values import Range

# For tables of scale 1: the rows that a join may make, and the pairs that a nested loop may test.
MOST_ROWS = 2500
MOST_PAIRS = 5000

# A and C are of one side of a join, and B and D of the other.  W is a width.
RANGES = [
    "{A} BETWEEN {B} AND {D}",
    "{A} {order} {B}",
    "({A} {order} {B} AND {A} {order} {D})",
    "({A} <= {D} AND {C} >= {B})",
    "{A} {not}BETWEEN SYMMETRIC {B} AND {D}",
]
BANDS = [
    "{A} BETWEEN {B} - {W} AND {B} + {W}",
    "({A} >= {B} AND {A} < {B} + {W})",
    "({B} - {W} < {A} AND {B} > {A})",
    "({A} < {B} + {W} AND {A} + {W} > {B})",
    "{A} {order} {B} + {W}",
]
WIDTHS = {
    "int": ["0", "1", "3", "2.5"],
    "numeric": ["1", "0.25", "0.0001"],
    "float": ["1", "0.25"],
    "date": ["1", "30", "interval '36 hours'"],
    "timestamp": ["interval '1 hour'", "interval '1 day'"],
    "timestamptz": ["interval '1 hour'", "interval '1 day'", "interval '1 month'"],
}

ARRAYS = [
    ("text", "string_to_array({text.column} COLLATE \"C\", 'a', 'b') COLLATE \"default\""),
    ("text", "ARRAY[{text.column}, {text.column}]"),
    ("int", "ARRAY[{int.column}, {int.column}]"),
    ("int", "array_remove(ARRAY[{int.column}::int8], 1::int8)"),
]


@dataclass
class Source:
    sql: str
    scope: list[Term]
    rows: float
    conditions: list[str] = field(default_factory=list)

    def clauses(self):
        return f"FROM {self.sql}" + (" WHERE " + " AND ".join(self.conditions) if self.conditions else "")


class Sources(Expressions):
    def __init__(self, rng, schema, scale):
        super().__init__(rng, schema)
        self.tables = schema.tables
        self.most_rows = MOST_ROWS * scale
        self.most_pairs = MOST_PAIRS * scale
        self.aliases = 0
        self.common_tables = []
        self.shared = []
        self.keys = []

    def alias(self):
        self.aliases += 1
        return f"t{self.aliases}"

    def subquery(self, most, outer=None):
        """A source that is a query of its own, and may refer to the outer one."""
        raise NotImplementedError

    def correlated_test(self, outer, depth=1):
        """A condition with a correlated subquery, which may have so many levels of others in it."""
        raise NotImplementedError

    def lateral_aggregate(self, left):
        raise NotImplementedError

    def table(self, most=float("inf")):
        tables = [table for table in self.tables if table.rows <= max(most, 12)]
        table = self.rng.choices(
            tables, [1 if table.rows > 12 else 0.4 if table.rows > 1 else 0.04 for table in tables]
        )[0]
        return self.scan(table)

    def scan(self, table):
        alias = self.alias()
        scope = [Term(f"{alias}.id", "int", Range.TAME, max(table.rows, 1))]
        scope += [Term(f"{alias}.{c.name}", c.kind, c.range, len(set(c.values)), c.exact) for c in self.columns]
        if self.chance(0.1):
            scope += [Term(f"{alias}.ctid::text", "text"), Term(f"{alias}.tableoid::int8", "int")] * 3
            scope += [Term(f"md5({alias}::text)", "text"), Term(f"({alias} IS NOT NULL)", "bool")]
        only = "ONLY " if table.name == "parent" and self.chance(0.2) else ""
        return Source(f"{only}{table.name} {alias}", scope, max(table.rows, 1))

    def array(self, column, count):
        escaped = [re.sub(r'["\\]', r"\\\g<0>", str(value)) for value in self.rng.choices(column.values, k=count)]
        elements = ",".join("NULL" if self.chance(0.02) else f'"{value}"' for value in escaped)
        return self.bound(f"{column.type}[]", "'{" + elements + "}'")

    def listing(self):
        column, alias, count = self.pick(self.columns), self.alias(), self.rng.randint(1, 12)
        if self.chance(0.5):
            sql = f"unnest({self.array(column, count)}) WITH ORDINALITY"
        else:
            sql = f"(VALUES {', '.join(f'({self.literal(column)}::{column.type}, {i})' for i in range(count))})"
        scope = [
            Term(f"{alias}.{column.name}", column.kind, column.range, count),
            Term(f"{alias}.id", "int", Range.TAME),
        ]
        return Source(f"{sql} {alias}({column.name}, id)", scope, count)

    def unnested(self, source):
        """Each row for the elements of an array of its own."""
        alias, (kind, form) = self.alias(), self.rng.choice(ARRAYS)
        call = f"unnest({self.fill(form, source.scope)}) WITH ORDINALITY {alias}(element, id)"
        source.sql += f" LEFT JOIN {call} ON true" if self.chance(0.3) else f" CROSS JOIN {call}"
        source.scope += [Term(f"{alias}.element", kind, Range.TAME, 20), Term(f"{alias}.id", "int", Range.TAME, 3)] * 8
        source.rows *= 3
        return source

    def recursion(self):
        alias, table = self.alias(), self.table(300)
        child, parent = self.column(table.scope, "int", Range.TAME).sql, self.column(table.scope, "int").sql
        step = f"SELECT {child}::int8, depth + 1 FROM {alias} JOIN {table.sql} ON {alias}.id = {parent} AND depth < 3"
        self.common_tables.append(f"{alias}(id, depth) AS (SELECT id::int8, 0 FROM tiny UNION {step})")
        return Source(alias, [Term(f"{alias}.{name}", "int", Range.TAME, 9) for name in ("id", "depth")], 60)

    def merged(self):
        """A join with USING, whose column is that of either side."""
        left, right, alias, column = self.table(40), self.table(130), self.alias(), self.pick(self.columns)
        how = self.rng.choice(["", "LEFT ", "RIGHT ", "FULL ", "FULL "])
        scope = [Term(f"{alias}.{column.name}", column.kind, column.range, len(column.values))] * 20
        sql = f"({left.sql} {how}JOIN {right.sql} USING ({column.name}) AS {alias})"
        return Source(sql, left.scope + right.scope + scope, right.rows * (1 + left.rows / len(set(column.values))))

    def view(self, most):
        """A table with a condition, which the planner merges into the query ahead of its joins."""
        table = self.table(most)
        scope = [term for term in table.scope if re.fullmatch(r"\w+\.\w+", term.sql)]
        sql = f"(SELECT * FROM {table.sql} WHERE {self.membership(table)}) {table.sql.split()[-1]}"
        return Source(sql, scope, table.rows)

    def united(self, most):
        """The planner pushes a loop's conditions into both branches."""
        first, second = self.table(most / 2), self.table(most / 2)
        scope = [term for term in first.scope if re.fullmatch(r"\w+\.\w+", term.sql)]
        columns = ", ".join(term.sql.split(".")[1] for term in scope)
        sql = f"(SELECT {columns} FROM {first.sql} UNION ALL SELECT {columns} FROM {second.sql})"
        return Source(f"{sql} {first.sql.split()[-1]}", scope, first.rows + second.rows)

    def read_again(self, common):
        """A further scan of a common table expression."""
        alias = self.alias()
        scope = [replace(term, sql=re.sub(rf"\b{common.sql}\.", f"{alias}.", term.sql)) for term in common.scope]
        return Source(f"{common.sql} {alias}", scope, common.rows)

    def used_key(self, scope):
        """Joins that share a key let the planner put one column for another."""
        keys = [term for term in self.keys if term in scope]
        return self.rng.choice(keys) if keys else None

    def relation(self, most=float("inf")):
        if most >= 300 and self.chance(0.025):
            return self.merged() if self.chance(0.7) else self.recursion()
        if (fitting := [shared for shared in self.shared if shared.rows <= most]) and self.chance(0.5):
            return self.read_again(self.rng.choice(fitting))
        if self.aliases < 4 and self.chance(0.2):
            return self.subquery(most)
        if self.aliases < 4 and self.chance(0.08):
            return self.view(most)
        if most >= 24 and self.chance(0.04):
            return self.united(most)
        return self.listing() if self.aliases and self.chance(0.06) else self.table(most)

    def key_pair(self, left, right):
        """Two sides of an equality, and about how many values they have."""
        kinds = {term.kind for term in left} & {term.kind for term in right}
        kind = self.kind(kinds or {"int"})
        used = self.used_key(left)
        first = used if used and used.kind in kinds and self.chance(0.4) else self.column(left, kind)
        kind = first.kind
        second = self.counterpart(first, right)
        self.keys += [first, second]
        distinct = max(first.distinct, second.distinct)
        if self.chance(0.1):
            return self.term(left, kind, 1).sql, second.sql, min(distinct, 8)
        if kind == "text" and self.chance(0.2):
            return f"lower({first.sql})", f"lower({second.sql})", distinct / 2
        if kind == "int" and self.chance(0.1):
            return first.sql, self.column(right, self.rng.choice(["numeric", "float"]), Range.TAME).sql, distinct
        return first.sql, second.sql, distinct

    def equalities(self, left, right):
        """Adds keys until few enough pairs are left.  Returns the conditions and that number."""
        conditions, rows = [], left.rows * right.rows
        while not conditions or (rows > self.most_rows and len(conditions) < 5) or self.chance(0.05):
            first, second, distinct = self.key_pair(left.scope, right.scope)
            conditions.append(f"{first} = {second}" if self.chance(0.6) else f"{second} = {first}")
            rows /= distinct
        return conditions, rows

    def band(self, left, right):
        """A condition that bounds a value of one side by values of the other."""
        sides = self.rng.sample([left.scope, right.scope], 2)
        kind = self.kind({term.kind for term in left.scope} & {term.kind for term in right.scope} or {"int"})
        is_shifted = kind in WIDTHS and self.chance(0.7)
        most = Range.TAME if is_shifted and not self.may_fail else Range.ANY
        first = self.column(sides[0], kind, most)
        given = {"A": first.sql, "B": self.counterpart(first, sides[1], most).sql}
        given |= {"C": self.column(sides[0], kind, most).sql, "D": self.column(sides[1], kind, most).sql}
        given["W"] = self.rng.choice(WIDTHS[kind]) if is_shifted else ""
        return self.fill(self.rng.choice(BANDS if is_shifted else RANGES), [], **given)

    def alternatives(self, left, right):
        arms = []
        for _ in range(self.rng.choice([2, 2, 2, 3, 5])):
            arm = self.band(left, right) if self.chance(0.3) else " = ".join(self.key_pair(left.scope, right.scope)[:2])
            arms.append(arm + (f" AND {self.filter(left.scope + right.scope)}" if self.chance(0.2) else ""))
        return f"({' OR '.join(arms)})"

    def branches(self, left, right):
        """Thresholds, of which any will do, with keys of their own."""
        arms = []
        for _ in range(self.rng.choice([2, 2, 3])):
            keys = [
                " = ".join(self.key_pair(left.scope, right.scope)[:2]) for _ in range(self.rng.choice([0, 1, 1, 2]))
            ]
            arms.append(" AND ".join([*keys, self.threshold(left.scope, right.scope)]))
        return f"({' OR '.join(arms)})"

    def link(self, left, fuzzy, needs_key=False):
        """Another relation, the condition that joins it, and about how many pairs pass."""
        if fuzzy or self.chance(0.2):
            right = self.relation(self.most_pairs / left.rows)
            if fuzzy:
                conditions = [
                    self.branches(left, right) if self.chance(0.15) else self.threshold(left.scope, right.scope)
                ]
                conditions += [self.band(left, right)] if self.chance(0.2) else []
            elif self.chance(0.8):
                conditions = [self.band(left, right) if self.chance(0.6) else self.alternatives(left, right)]
            else:
                conditions = [self.filter(right.scope) if self.chance(0.6) else "true"]
            rows = left.rows * right.rows / 3
            if needs_key or self.chance(0.15):
                conditions += self.equalities(left, right)[0]
            ids = [[term.sql for term in side.scope if term.sql.endswith(".id")] for side in (left, right)]
            if all(ids) and self.chance(0.2):
                conditions.append(self.fill("{A} {order} {B}", [], A=ids[0][0], B=ids[1][0]))
        else:
            right = self.relation(40 * self.most_rows / left.rows)
            conditions, rows = self.equalities(left, right)
            conditions += [self.band(left, right)] if self.chance(0.08) else []
        if self.chance(0.25):
            conditions.append(self.filter(left.scope + right.scope))
        if self.failing == "trap" and self.chance(0.3):
            conditions.append(f"{self.trap(right.scope + left.scope).sql} <> {self.column(left.scope, 'int').sql}")
        return right, " AND ".join(conditions), rows

    def join(self, left, fuzzy):
        how = self.rng.choices(["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"], [10, 5, 2, 0.4 if fuzzy else 2])[0]
        right, condition, rows = self.link(left, fuzzy, needs_key=how == "FULL JOIN")
        rows = max(rows, 1) + (0 if how == "JOIN" else max(left.rows, right.rows))
        sides = [left.sql, right.sql]
        if self.chance(0.2):
            sides = [right.sql, f"({left.sql})" if " JOIN " in outermost(left.sql) else left.sql]
        return Source(f"{sides[0]} {how} {sides[1]} ON {condition}", left.scope + right.scope, rows)

    def correlation(self, inner, outer):
        form = self.rng.randrange(5)
        if form == 0:
            return self.threshold(inner.scope, outer.scope)
        if form == 1:
            return self.filter(inner.scope + outer.scope)
        first, second, _ = self.key_pair(inner.scope, outer.scope)
        return f"{first} {self.rng.choice(['=', '=', '<=', '<>'])} {second}"

    def repeated(self, left):
        """Any query, run again for each of a few rows."""
        right = self.subquery(self.rng.choice([130, float("inf")]), left)
        sql = f"{left.sql} {self.rng.choice(['JOIN', 'LEFT JOIN'])} LATERAL {right.sql} ON true"
        return Source(sql, left.scope + right.scope, left.rows * right.rows / 3)

    def lateral(self, left):
        """The first few rows of a table for each row, by a distance or among those with its key."""
        right, alias = self.table(self.most_pairs / left.rows), self.alias()
        if self.chance(0.7):
            key, direction = self.nearness(right.scope, left.scope)
        else:
            key, direction = self.any_term(right.scope), ""
            right.conditions += self.equalities(left, right)[0]
        if self.chance(0.3):
            right.conditions.append(self.filter(right.scope))
        shown = [key, right.scope[0], self.pick(right.scope)]
        limit = self.rng.choice(["2 LIMIT 1", "2 LIMIT 3", "2 DESC LIMIT 2", "2 LIMIT 2 OFFSET 1", ""])
        ending = f", {limit}" if limit else " FETCH FIRST 1 ROW WITH TIES"
        query = f"SELECT {', '.join(term.sql for term in shown)} {right.clauses()} ORDER BY 1{direction}{ending}"
        scope = [Term(f"{alias}.c{i}", term.kind) for i, term in enumerate(shown)]
        how = self.rng.choice(["JOIN", "LEFT JOIN"])
        return Source(
            f"{left.sql} {how} LATERAL ({query}) {alias}(c0, c1, c2) ON true", left.scope + scope, left.rows * 3
        )

    def membership(self, source):
        """A condition that is a semi join, an anti join or a look-up."""
        negation = self.rng.choice(["", "NOT "])
        form = self.rng.choice(["exists", "exists", "in", "array", "list"])
        if form == "exists":
            right, condition, _ = self.link(source, fuzzy=source.rows < 400 and self.chance(0.35))
            return f"{negation}EXISTS (SELECT FROM {right.sql} WHERE {condition})"
        if form == "in":
            right = self.relation(40 if negation else 400)
            first, second, _ = self.key_pair(source.scope, right.scope)
            right.conditions += [f"{second} IS NOT NULL"] if negation and self.chance(0.7) else []
            right.conditions += [self.filter(right.scope)] if self.chance(0.4) else []
            if self.chance(0.15):
                others = self.key_pair(source.scope, right.scope)
                first, second = f"({first}, {others[0]})", f"{second}, {others[1]}"
            if source.rows < 130 and self.chance(0.15):
                right.conditions.append(self.correlation(right, source))
            test = self.rng.choice([f"{negation}IN"] * 9 + ["< ANY", ">= ALL"])
            return f"{first} {test} (SELECT {second} {right.clauses()})"
        column = self.pick(self.columns)
        key = self.counterpart(Term(f"t.{column.name}", column.kind), source.scope).sql
        count = self.rng.choice([1, 5, 13, 40])
        if form == "array":
            return f"{key} {'<> ALL' if negation else '= ANY'} ({self.array(column, count - self.chance(0.2))})"
        return f"{key} {negation}IN ({', '.join(f'{self.literal(column)}::{column.type}' for _ in range(count))})"

    def initplan(self, source):
        """A comparison with the value of an uncorrelated subquery."""
        inner = self.relation(400)
        inner.conditions += [self.filter(inner.scope)] if self.chance(0.5) else []
        outer = self.column(source.scope, self.kind({"int", "numeric", "text", "date", "float"}), Range.TAME)
        value = self.canonical(self.counterpart(outer, inner.scope, Range.TAME)).sql
        forms = [f"{name}({value}) {inner.clauses()}" for name in ("min", "max")]
        forms += [f"avg({value}) {inner.clauses()}"] * 2 if outer.kind in ("int", "numeric") else []
        forms.append(f"{value} {inner.clauses()} ORDER BY 1 LIMIT 1 OFFSET {self.rng.choice([0, 5])}")
        forms += [f"count(*) {inner.clauses()}"] if outer.kind == "int" else []
        return f"{outer.sql} {self.rng.choice(['=', '<>', '<', '>='])} (SELECT {self.rng.choice(forms)})"

    def trap(self, scope):
        """A term that raises an error for one id, or for the strings that are too long for a distance."""
        ids = [term for term in scope if term.sql.endswith(".id")] or [self.column(scope, "int", Range.TAME)]
        id = self.rng.choice(ids)
        refused = self.rng.randint(1, max(int(id.distinct), 1))
        forms = [f"(100 / ({id.sql} - {refused}))", f"unless({id.sql}, {refused})"]
        longs = [term.sql for term in scope if term.sql.endswith(".long")]
        if longs:
            others = ["'abc'", *(term.sql for term in scope if term.sql.endswith(".word"))]
            forms += [f"levenshtein({self.rng.choice(longs)}, {self.rng.choice(others)})"] * 2
        return Term(self.rng.choice(forms), "int")

    def narrowing(self, scope):
        """A condition that an index may serve, and that leaves few rows or none."""
        keys = [term for term in scope if re.search(r"\.(id|small|dom|i2)$", term.sql)]
        key = self.rng.choice(keys) if keys else self.column(scope, "int", Range.TAME)
        some = [str(self.rng.randint(0, int(key.distinct) + 1)) for _ in range(self.rng.choice([1, 3, 14]))]
        forms = [f"IN ({', '.join(some)})", f"BETWEEN {some[0]} AND {some[0]} + 5", f"< {some[0]}", "< -99"]
        return f"{key.sql} {self.rng.choice(forms)}"

    def source(self, most=float("inf")):
        joins = self.rng.choices([0, 1, 2, 3, 7], [42, 40, 13, 4, 0.4])[0] if self.aliases < 4 else 0
        fuzzy = self.chance(0.3)
        source = self.relation(min(most, self.most_pairs / 16) if fuzzy and joins else most)
        for _ in range(joins if most > self.most_rows else 0):
            small = source.rows * 12 <= self.most_pairs
            if source.rows <= 12 and self.aliases < 5 and self.chance(0.4):
                source = self.repeated(source)
            elif self.aliases < 5 and self.chance(0.05):
                source = self.lateral_aggregate(source)
            elif source.rows < 2000 and self.chance(0.04):
                source = self.unnested(source)
            elif small and self.chance(0.25 if fuzzy else 0.02):
                source = self.lateral(source)
            else:
                source = self.join(source, fuzzy and small)
            fuzzy = fuzzy and self.chance(0.3)
        if fuzzy and not joins:
            source.conditions.append(self.threshold(source.scope, source.scope if self.chance(0.15) else []))
        for _ in range(self.rng.choices([0, 1, 2], [55, 37, 8])[0]):
            source.conditions.append(self.filter(source.scope))
        if self.failing == "trap" and self.chance(0.8):
            source.conditions.append(f"{self.trap(source.scope).sql} {self.rng.choice(['< 4', '<> 4', '<= 900'])}")
        if self.chance(0.7 if self.failing == "trap" else 0.05):
            source.conditions.append(self.narrowing(source.scope))
        if self.aliases < 6 and self.chance(0.25 if self.shared else 0.08):
            source.conditions.append(self.initplan(source))
        if self.aliases < 6 and self.chance(0.2):
            membership = self.membership(source)
            is_optional = source.rows < 300 and self.chance(0.15)
            if is_optional:
                membership = f"({membership} OR {self.filter(source.scope)})"
            elif source.rows < 300 and self.chance(0.15):
                membership = self.rng.choice(["({} OR NULL)", "({}) IS TRUE", "({}) IS NOT FALSE"]).format(membership)
            source.conditions.append(membership)
        if self.aliases < 5 and self.chance(0.14):
            source.conditions.append(self.correlated_test(source))
        if " LEFT JOIN " in source.sql and self.chance(0.15) and (key := self.used_key(source.scope)):
            source.conditions.append(f"{key.sql} IS NULL")
        return source


def outermost(sql):
    """The text outside all parentheses."""
    depth, kept = 0, []
    for character in sql:
        depth += (character == "(") - (character == ")")
        if depth == 0:
            kept.append(character)
    return "".join(kept)
