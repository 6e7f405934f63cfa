"""Random queries."""

from aggregates import DIRECTIONS, HAS_EXTREMES
from expressions import Term
from orders import Orders
from query import Query, listed
from readers import EARLY_STOPS, FORWARD, SCROLLING
from schema import CASELESS
from sources import Source
from values import Range


class Queries(Orders):
    """Makes one query."""

    def projection(self, source, top):
        terms = self.outputs(source.scope, self.rng.randint(1, 4), top)
        if self.chance(0.1):
            terms.insert(0, self.nearness(source.scope, [])[0])
        if self.failing == "trap" and self.chance(0.3):
            terms.append(self.trap(source.scope))
        if self.chance(0.6):
            terms += [term for term in source.scope if term.sql.endswith(".id")]
        if top and source.rows < 400 and self.chance(0.06):
            terms.append(self.correlated(source))
        if self.aliases < 5 and self.chance(0.12):
            is_test = self.chance(0.3)
            terms.append(Term(self.correlated_test(source), "bool") if is_test else self.correlated_value(source))
        if self.chance(0.04):
            terms.append(self.window_function(source.scope))
        if self.chance(0.02):
            terms += self.rng.sample(source.scope, min(self.rng.randint(10, 40), len(source.scope)))
        if self.chance(0.01):
            terms.append(Term(f"generate_series(1, {self.column(source.scope, 'int', Range.TAME).sql} % 3)", "int"))
        hidden = [self.any_term(source.scope), self.nearness(source.scope, [])[0]]
        return Query(f"SELECT {listed(terms)} {source.clauses()}", terms, source.rows, hidden=hidden)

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
        operation = self.rng.choice(
            ["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
        )
        sql = f"SELECT {listed(first)} {source.clauses()} {operation} SELECT {listed(second)} {other.clauses()}"
        chosen = set() if operation == "UNION ALL" else set(range(len(first)))
        return Query(sql, [Term(term.sql, term.kind) for term in first], source.rows + other.rows, chosen=chosen)

    def select(self, source, top):
        shapes = {self.projection: 40, self.aggregate: 36, self.distinct: 7}
        if not (top and self.failing in ("select", "condition")):
            shapes |= {
                self.ranking: 7,
                self.windowed: 9 * (source.rows < 3000),
                self.set_operation: 4 if top else 12,
                self.time_windows: 4 * (source.rows < 1200),
            }
        return self.rng.choices(list(shapes), list(shapes.values()))[0](source, top)

    def limit(self):
        return self.bound("int8", str(self.rng.choice([1, 1, 2, 3, 5, 10, 10, 30, 100, 101, 1000, 0])))

    def order(self, query, keys, hidden=()):
        query.keys = keys
        items = [*(term.sql for term in hidden), *(k + 1 for k in keys)]
        query.sql += " ORDER BY " + ", ".join(f"{item}{self.rng.choice(DIRECTIONS)}" for item in items)

    def ordered(self, query):
        """May add ORDER BY and LIMIT to the outermost query."""
        rng = self.rng
        columns = [i for i in range(len(query.terms)) if i not in query.rounded]
        if columns and self.chance(0.3):
            self.order(query, columns, [rng.choice(query.hidden)] if query.hidden and self.chance(0.5) else [])
        elif columns and self.chance(0.45):
            self.order(query, rng.sample(columns, rng.randint(1, min(len(columns), 4))))
        if self.failing not in ("select", "condition") and self.chance(0.45 if query.keys else 0.08):
            unlimited = query.sql
            offset = f" OFFSET {rng.choice([0, 1, 3, 20])}" if self.chance(0.2) else ""
            ties = query.keys and self.chance(0.25)
            query.sql += (
                f"{offset} FETCH FIRST ({self.limit()}) ROWS WITH TIES" if ties else f" LIMIT {self.limit()}{offset}"
            )
            query.unlimited = "" if ties and not offset else unlimited
        return query

    def subquery(self, most, outer=None):
        alias = self.alias()
        source = self.source(most)
        if outer:
            source.conditions.append(self.correlation(source, outer))
        query = self.select(source, top=False)
        columns = range(len(query.terms))
        if self.chance(0.25):
            self.order(query, list(columns), [self.rng.choice(query.hidden)] if query.hidden else [])
            query.sql += f" LIMIT {self.limit()}"
            query.chosen = set(columns)
        elif self.chance(0.2):
            query.sql += " OFFSET 0"

        scope = [Term(f"{alias}.c{i}", term.kind, term.range, term.distinct) for i, term in enumerate(query.terms)]
        scope = [self.canonical(term) if i in query.chosen else term for i, term in enumerate(scope)]
        if not outer and self.chance(0.3):
            self.common_tables.append(f"{alias} AS {self.rng.choice(['', 'MATERIALIZED '])}({query.sql})")
            self.shared.append(Source(alias, scope, query.rows))
            return Source(alias, scope, query.rows)
        return Source(f"({query.sql}) {alias}", scope, query.rows)

    def observer(self):
        """A query whose values show the order of its rows."""
        source = self.subquery(float("inf")) if self.chance(0.5) else self.source()
        shown = [self.canonical(self.any_term(source.scope)) for _ in range(self.rng.randint(1, 2))]
        shown += [term for term in source.scope if term.sql.endswith(".id")]
        row = f"concat_ws(',', {', '.join(term.sql for term in shown)})"
        among_peers = f"row_number() OVER (ORDER BY {self.any_term(source.scope).sql})"
        calls = ["row_number() OVER ()", among_peers, "random()", "ticket()"]
        calls += [self.positional_function(source.scope).sql for _ in range(8 * (source.rows < 3000))]
        form = self.rng.choice(["string_agg", "grouped", "array", *calls])
        if form in ("string_agg", "grouped"):
            terms = [Term(f"md5(string_agg({row}, ';'))", "text")]
            for word in ["ab", "abc", "b"][: self.rng.choice([0, 0, 3])]:
                text = self.column(source.scope, "text").sql
                terms.append(Term(f"min(levenshtein(left({text}, 9), '{word}'))", "int"))
            sql = f"SELECT {listed(terms)} {source.clauses()}"
            sql += f" GROUP BY {self.column(source.scope, 'int').sql} + 0::int8" if form == "grouped" else ""
        elif form == "array":
            terms = [Term(f"md5(ARRAY(SELECT {row} {source.clauses()})::text)", "text")]
            sql = f"SELECT {listed(terms)}"
        else:
            terms = [*shown, Term(form, "text")]
            sql = f"SELECT {listed(terms)} {source.clauses()}"
        spilling = {"work_mem": "64kB"} if self.chance(0.4) else {}
        return Query(sql, terms, source.rows, observes_order=True, settings=spilling)

    def write(self):
        """Shows the rows that a write finds.  Which of several matches it takes is not defined."""
        target = self.table()
        other, condition, _ = self.link(target, fuzzy=self.chance(0.5))
        terms = [self.any_term(target.scope[:1]), self.pick([t for t in target.scope if t.sql.count(".") == 1][1:9])]
        column = self.rng.choice(self.columns).name
        change = f"UPDATE {target.sql} SET {column} = {target.scope[0].sql.removesuffix('id')}{column}"
        forms = [
            f"DELETE FROM {target.sql} USING {other.sql} WHERE {condition}",
            f"{change} FROM {other.sql} WHERE {condition}",
            f"{change} WHERE {self.rng.choice(['', 'NOT '])}EXISTS (SELECT FROM {other.sql} WHERE {condition})",
        ]
        sql = f"{self.rng.choice(forms)} RETURNING {listed(terms)}"
        if self.chance(0.3):
            self.common_tables.append(f"written AS ({sql})")
            sql = "SELECT * FROM written"
        return Query(sql, terms, target.rows, writes=True)

    def choose_reader(self, query):
        if self.parameters or query.writes or self.failing in ("select", "condition"):
            return
        if len(query.keys) == len(query.terms) and not self.failing and self.chance(0.2):
            query.fetches = self.rng.choices(self.rng.choice([SCROLLING, FORWARD]), k=4)
            query.chosen, query.unlimited = set(query.keys), ""
        elif not query.observes_order and self.chance(0.3 if self.failing else 0.04):
            query.early_stop = self.rng.choice(EARLY_STOPS)
            query.unlimited = query.unlimited or query.sql

    def statement(self):
        if self.failing == "condition":
            source = self.table()
            with self.failures(True):
                kind = self.kind({"int", "float", "numeric", "date", "timestamp", "timestamptz"})
                source.conditions.append(f"{self.term(source.scope, kind, 1).sql} >= {self.constant(kind, Range.TAME)}")
            query = self.ordered(self.select(source, top=True))
        elif self.failing != "select" and self.chance(0.11):
            query = self.observer()
        elif self.failing != "select" and self.chance(0.05):
            query = self.best_matches()
        elif self.failing != "select" and self.chance(0.08):
            query = self.in_index_order()
        elif not self.failing and self.chance(0.05):
            query = self.write()
        else:
            query = self.ordered(self.select(self.source(), top=True))
        if self.common_tables:
            prefix = f"WITH RECURSIVE {', '.join(self.common_tables)} "
            query.sql, query.unlimited = prefix + query.sql, query.unlimited and prefix + query.unlimited
        self.choose_reader(query)
        query.may_skip_errors = self.failing in ("anywhere", "trap")
        query.caseless = self.collation == CASELESS
        query.parameters = self.parameters
        return query
