"""Random queries, each with what SQL defines of its answer."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from expressions import Term
from schema import CASELESS
from sources import Source, Sources
from values import Range


@dataclass
class Query:
    sql: str
    terms: list[Term]
    rows: float
    keys: list[int] = field(default_factory=list)  # the columns that it is ordered by
    chosen: set[int] = field(default_factory=set)  # columns that show any one of several equal values
    rounded: set[int] = field(default_factory=set)  # columns whose last digits depend on the order of rows
    unlimited: str = ""  # the query without a LIMIT that may cut through ties
    may_skip_errors: bool = False  # whether a row that fails may be one that the answer does not need
    caseless: bool = False
    parameters: list[tuple[str, str]] | None = None


# Makes equal values look the same.
CANONICAL = {"float": "({} + 0)", "numeric": "trim_scale({})", "char": "{}::char(9)"}
DIRECTIONS = ["", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
HAS_EXTREMES = {"int", "float", "numeric", "text", "char", "date", "time", "timestamp", "timestamptz"}
SPREADS = ["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"]


def listed(terms):
    return ", ".join(f"{term.sql} AS c{i}" for i, term in enumerate(terms))


def ordinals(count):
    return ", ".join(str(i + 1) for i in range(count))


class Queries(Sources):
    """Makes one query."""

    def __init__(self, rng, schema, scale):
        super().__init__(rng, schema, scale)
        self.common_tables = []

        # Errors are confined to the outermost select list, or to a table's only condition, or may be anywhere.
        self.failing = rng.choices(["", "select", "condition", "anywhere"], [79, 11, 4, 6])[0]
        self.may_fail = self.failing == "anywhere"

    @contextmanager
    def failures(self, allowed):
        before = self.may_fail
        self.may_fail = before or allowed
        yield
        self.may_fail = before

    def outputs(self, scope, count, top):
        with self.failures(top and self.failing == "select"):
            return [self.any_term(scope) for _ in range(1 if self.may_fail and self.chance(0.6) else count)]

    def projection(self, source, top):
        terms = self.outputs(source.scope, self.rng.randint(1, 4), top)
        if self.chance(0.1):
            terms.insert(0, self.nearness(source.scope, [])[0])
        if self.chance(0.6):
            terms += [term for term in source.scope if term.sql.endswith(".id")]
        if top and source.rows < 400 and self.chance(0.06):
            terms.append(self.correlated(source))
        return Query(f"SELECT {listed(terms)} {source.clauses()}", terms, source.rows)

    def correlated(self, source):
        inner = self.table(self.most_pairs / source.rows)
        key, direction = self.nearness(inner.scope, source.scope)
        id = inner.scope[0].sql
        form = self.rng.randrange(3)
        if form == 0:
            return Term(f"(SELECT min({key.sql}) {inner.clauses()})", key.kind)
        if form == 1:
            return Term(f"(SELECT {id} {inner.clauses()} ORDER BY {key.sql}{direction}, {id} LIMIT 1)", "int")
        joined = self.join(inner, fuzzy=False) if source.rows < 50 else inner
        joined.conditions += self.equalities(source, inner)[0]
        return Term(f"(SELECT count(*) {joined.clauses()})", "int")

    def distinct(self, source, top):
        terms = self.outputs(source.scope, self.rng.randint(1, 3), top)
        sql = f"SELECT DISTINCT {listed(terms)} {source.clauses()}"
        return Query(sql, terms, source.rows, chosen=set(range(len(terms))))

    def aggregate_call(self, scope, top):
        """A call, and "chosen" or "rounded" if its result is."""
        rng = self.rng
        depth = rng.choice([1, 2] if self.may_fail else [0, 0, 0, 1, 2])
        floats = [term for term in scope if term.exact]
        form = rng.choices(["count", "extreme", "sum", "spread", "float", "bool"], [5, 5, 5, 1.5, 2 * bool(floats), 1])[
            0
        ]
        if form == "count":
            argument = rng.choice(["*", "*", self.any_term(scope).sql, "DISTINCT " + self.any_term(scope).sql])
            call, kind, trait = f"count({argument})", "int", ""
        elif form == "extreme":
            kind, trait = self.kind(HAS_EXTREMES), "chosen"
            call = f"{rng.choice(['min', 'max'])}({self.term(scope, kind, depth).sql})"
        elif form == "bool":
            call, kind, trait = (
                f"{rng.choice(['bool_and', 'bool_or', 'every'])}({self.condition(scope, 1)})",
                "bool",
                "",
            )
        elif form == "float":
            function = rng.choice(["sum", "sum", "avg", *([rng.choice(SPREADS)] if top else [])])
            call, kind, trait = f"{function}({rng.choice(floats).sql})", "float", "rounded" * (function in SPREADS)
        else:
            function = rng.choice(SPREADS if form == "spread" else ["sum", "sum", "avg"])
            call, kind, trait = (
                f"{function}({self.term(scope, rng.choice(['int', 'numeric']), depth).sql})",
                "numeric",
                "",
            )
        if self.chance(0.15):
            call += f" FILTER (WHERE {self.condition(scope, 1)})"
        return Term(call, kind), trait

    def aggregate(self, source, top):
        rng = self.rng
        keys = self.outputs(source.scope, rng.choice([1, 1, 1, 2, 3]), top) if self.chance(0.75) else []
        with self.failures(top and self.failing == "select" and not keys):
            calls = [self.aggregate_call(source.scope, top) for _ in range(rng.randint(1, 4))]
        terms = keys + [term for term, _ in calls]
        traits = ["chosen"] * len(keys) + [trait for _, trait in calls]
        usable = [term for term, trait in calls if not trait]
        if usable and self.chance(0.15):
            terms.append(Term(f"({rng.choice(usable).sql} IS NULL OR count(*) * 2 > 3)", "bool"))
        if usable and usable[0].kind in ("int", "numeric") and self.chance(0.15):
            terms.append(Term(self.fill("round({A} {sign} count(*) * 1.5, {count})", [], A=usable[0].sql), "numeric"))
        sql = f"SELECT {listed(terms)} {source.clauses()}"
        if keys:
            sql += (
                f" GROUP BY {ordinals(len(keys))}" if self.chance(0.97) else f" GROUP BY ROLLUP ({ordinals(len(keys))})"
            )
        comparable = [term for term, trait in calls if trait != "rounded"]
        if comparable and self.failing != "select" and self.chance(0.2):
            term = rng.choice(comparable)
            sql += self.fill(" HAVING {A} {compare} {T.constant}", [], A=term.sql, T=term.kind)
        chosen, rounded = ({i for i, trait in enumerate(traits) if trait == name} for name in ("chosen", "rounded"))
        return Query(sql, terms, source.rows if keys else 1, chosen=chosen, rounded=rounded)

    def time_windows(self, source, top):
        rng = self.rng
        kind = rng.choice(["timestamp", "timestamptz"])
        stride = rng.choice(["5 min", "1 hour", "1 day"])
        moment = self.column(source.scope, kind, Range.ANY if self.may_fail else Range.TAME).sql
        start = rng.choice([f"date_bin('{stride}', {moment}, '2024-01-01')", f"date_trunc('day', {moment})"])
        step = f"interval '{stride}'"
        hops, key = rng.choice(
            [
                (f"generate_series(0, {rng.randint(-1, 3)}) hop", f"{start} - hop * {step}"),
                ("(VALUES (0), (1), (1), (NULL)) hops(hop)", f"{start} - hop * {step}"),
                (f"generate_series({start} - 2 * {step}, {start}, {step}) hop", "hop"),
            ][: 2 if self.may_fail else 3]  # a series from infinity has no end
        )
        keys = [Term(key, kind)] + [self.any_term(source.scope)] * self.chance(0.3)
        calls = [self.aggregate_call(source.scope, False) for _ in range(rng.randint(1, 2))]
        terms = keys + [term for term, _ in calls]
        source.sql += f", {hops}"
        sql = f"SELECT {listed(terms)} {source.clauses()} GROUP BY {ordinals(len(keys))}"
        chosen = {*range(len(keys)), *(len(keys) + i for i, (_, trait) in enumerate(calls) if trait)}
        return Query(sql, terms, source.rows * 3, chosen=chosen)

    def first_of_each(self, source, group, key, direction):
        """The first rows of each group, by DISTINCT ON, an aggregate or a rank."""
        terms = [group, key, self.pick(source.scope)]
        form = self.rng.choice(["distinct", "min", "rank", "rank", "row_number"])
        if form == "min" and key.kind in HAS_EXTREMES:
            terms = [group, Term(f"{'max' if 'DESC' in direction else 'min'}({key.sql})", key.kind)]
            sql = f"SELECT {listed(terms)} {source.clauses()} GROUP BY 1"
        elif form in ("distinct", "min"):
            sql = f"SELECT DISTINCT ON (1) {listed(terms)} {source.clauses()} ORDER BY 1, 2{direction}, 3"
            sql = f"SELECT * FROM ({sql}) {self.alias()}"
        else:
            order = key.sql + direction + (f", {terms[2].sql}" if form == "row_number" else "")
            ranked = f"SELECT {listed(terms)}, {form}() OVER (PARTITION BY {group.sql} ORDER BY {order}) AS c3"
            sql = f"SELECT * FROM ({ranked} {source.clauses()}) {self.alias()} WHERE c3 <= {self.rng.randint(1, 3)}"
            terms.append(Term("c3", "int"))
        return Query(sql, terms, source.rows, chosen=set() if form == "rank" else {0, 1, 2})

    def ranking(self, source, top):
        group, key = self.any_term(source.scope), self.any_term(source.scope)
        return self.first_of_each(source, group, key, self.rng.choice(DIRECTIONS))

    def best_matches(self):
        left = self.table(self.most_pairs / 16)
        right = self.table(self.most_pairs / left.rows)
        pairs = Source(f"{left.sql}, {right.sql}", left.scope + right.scope, left.rows * right.rows)
        if self.chance(0.3):
            pairs.conditions.append(self.condition(pairs.scope, 1))
        if self.chance(0.2):
            pairs.conditions.append(self.threshold(left.scope, right.scope))
        key, direction = self.nearness(left.scope, right.scope)
        if self.chance(0.75):
            group = left.scope[0] if self.chance(0.7) else self.pick(pairs.scope)
            return self.ordered(self.first_of_each(pairs, group, key, direction))
        terms = [key, left.scope[0], right.scope[0]]
        sql = f"SELECT {listed(terms)} {pairs.clauses()} ORDER BY 1{direction}, 2, 3 LIMIT {self.limit()}"
        return Query(sql, terms, 100, keys=[0, 1, 2])

    def set_operation(self, source, top):
        other = self.source(400)
        first = [self.any_term(source.scope) for _ in range(self.rng.randint(1, 2))]
        second = [self.counterpart(term, other.scope) for term in first]
        operation = self.rng.choice(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "EXCEPT ALL"])
        sql = f"SELECT {listed(first)} {source.clauses()} {operation} SELECT {listed(second)} {other.clauses()}"
        chosen = set() if operation == "UNION ALL" else set(range(len(first)))
        return Query(sql, [Term(term.sql, term.kind) for term in first], source.rows + other.rows, chosen=chosen)

    def select(self, source, top):
        shapes = {self.projection: 40, self.aggregate: 36, self.distinct: 7}
        if not (top and self.failing in ("select", "condition")):
            shapes |= {
                self.ranking: 7,
                self.set_operation: 4 if top else 12,
                self.time_windows: 4 * (source.rows < 1200),
            }
        return self.rng.choices(list(shapes), list(shapes.values()))[0](source, top)

    def limit(self):
        return self.bound("int8", str(self.rng.choice([1, 1, 2, 3, 5, 10, 10, 30, 100, 101, 1000, 0])))

    def order(self, query, keys):
        query.keys = keys
        query.sql += " ORDER BY " + ", ".join(f"{key + 1}{self.rng.choice(DIRECTIONS)}" for key in keys)

    def ordered(self, query):
        """May add ORDER BY and LIMIT to the outermost query."""
        rng = self.rng
        columns = [i for i in range(len(query.terms)) if i not in query.rounded]
        if columns and self.chance(0.6):
            keys = columns if self.chance(0.5) else rng.sample(columns, rng.randint(1, len(columns)))
            self.order(query, keys)
        if self.failing not in ("select", "condition") and self.chance(0.45 if query.keys else 0.08):
            unlimited = query.sql
            offset = f" OFFSET {rng.choice([0, 1, 3, 20])}" if self.chance(0.2) else ""
            ties = query.keys and self.chance(0.25)
            query.sql += (
                f"{offset} FETCH FIRST ({self.limit()}) ROWS WITH TIES" if ties else f" LIMIT {self.limit()}{offset}"
            )
            query.unlimited = "" if ties and not offset else unlimited
        return query

    def subquery(self, most):
        alias = self.alias()
        query = self.select(self.source(most), top=False)
        columns = range(len(query.terms))
        if self.chance(0.25):
            self.order(query, list(columns))
            query.sql += f" LIMIT {self.limit()}"
            query.chosen = set(columns)
        elif self.chance(0.2):
            query.sql += " OFFSET 0"

        scope = []
        for i, term in enumerate(query.terms):
            canonical = "lower({})" if term.kind == "text" and self.collation == CASELESS else CANONICAL.get(term.kind)
            sql = canonical.format(f"{alias}.c{i}") if canonical and i in query.chosen else f"{alias}.c{i}"
            scope.append(Term(sql, term.kind, term.range, term.distinct))
        if self.chance(0.3):
            self.common_tables.append(f"{alias} AS {self.rng.choice(['', 'MATERIALIZED '])}({query.sql})")
            return Source(alias, scope, query.rows)
        return Source(f"({query.sql}) {alias}", scope, query.rows)

    def statement(self):
        if self.failing == "condition":
            source = self.table()
            with self.failures(True):
                kind = self.kind({"int", "float", "numeric", "date", "timestamp", "timestamptz"})
                source.conditions.append(f"{self.term(source.scope, kind, 1).sql} >= {self.constant(kind, Range.TAME)}")
            query = self.ordered(self.select(source, top=True))
        elif self.failing != "select" and self.chance(0.05):
            query = self.best_matches()
        else:
            query = self.ordered(self.select(self.source(), top=True))
        if self.common_tables:
            prefix = f"WITH {', '.join(self.common_tables)} "
            query.sql, query.unlimited = prefix + query.sql, query.unlimited and prefix + query.unlimited
        query.may_skip_errors = self.failing == "anywhere"
        query.caseless = self.collation == CASELESS
        query.parameters = self.parameters
        return query
