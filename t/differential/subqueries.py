"""Random correlated subqueries, of the kinds that a device plan makes joins of."""

from aggregates import HAS_EXTREMES
from expressions import Term
from query import listed
from sources import Source
from values import Range
from windows import Windows

EXACT_KINDS = {"int", "numeric"}


class Subqueries(Windows):
    def correlated_source(self, outer, depth):
        """A subquery's rows.  Those of a nested one may depend on either level above it."""
        inner = self.relation(max(self.most_pairs * 12 / outer.rows, 40))
        if outer.rows < 300 and inner.rows < 300 and self.chance(0.15):
            inner = self.join(inner, fuzzy=False)
        for _ in range(self.rng.choice([1, 1, 1, 2])):
            if self.chance(0.75):
                first, second, _ = self.key_pair(outer.scope, inner.scope)
                inner.conditions.append(" = ".join(self.rng.sample([first, second], 2)))
            else:
                inner.conditions.append(self.correlation(inner, outer) if self.chance(0.5) else self.band(outer, inner))
        if self.chance(0.35):
            inner.conditions.append(self.filter(self.rng.choices([inner.scope, outer.scope], [5, 1])[0]))
        if self.aliases < 6 and self.chance(0.06):
            test = self.membership(Source("", inner.scope + outer.scope, max(inner.rows, outer.rows)))
            inner.conditions.append(f"({test} OR {self.filter(inner.scope)})")
        if self.failing == "trap" and self.chance(0.4):
            inner.conditions.append(f"{self.trap(inner.scope).sql} <> 4")
        if depth > 0 and outer.rows * inner.rows < self.most_pairs * 4 and self.chance(0.25):
            scope = inner.scope + (outer.scope if self.chance(0.4) else [])
            inner.conditions.append(self.correlated_test(Source("", scope, outer.rows * 4 + inner.rows), depth - 1))
        return inner

    def own_call(self, inner, outer):
        """An aggregate that has a column of the subquery's, or it would belong to the outer query."""
        value = self.rng.choice([t for t in inner.scope if t.kind in EXACT_KINDS and t.range == Range.TAME] or [None])
        if not value or self.chance(0.25):
            return Term("count(*)", "int", Range.TAME)
        if self.chance(0.15):
            other = self.pick([term for term in inner.scope if term.kind in HAS_EXTREMES])
            return self.canonical(Term(f"{self.rng.choice(['min', 'max'])}({other.sql})", other.kind))
        argument = value.sql + (f" + {self.column(outer.scope, 'int', Range.TAME).sql}" if self.chance(0.1) else "")
        function = self.rng.choice(["min(", "max(", "sum(", "avg(", "avg(", "count(", "count(DISTINCT "])
        condition = f" FILTER (WHERE {self.condition(inner.scope, 0)})" if self.chance(0.1) else ""
        call = Term(f"{function}{argument}){condition}", "numeric")
        return self.canonical(call) if value.kind == "numeric" and function in ("min(", "max(") else call

    def correlated_value(self, outer, depth=1):
        if self.chance(0.2):
            return self.correlated_row(outer)
        inner = self.correlated_source(outer, depth)
        call = self.own_call(inner, outer)
        forms = ["{}"] * 6 + (["coalesce({}, -1)", "{} + 1", "0.2 * {}"] if call.kind in EXACT_KINDS else [])
        having = f" HAVING count(*) {self.rng.choice(['= 0', '> 1', '<> 2'])}" if self.chance(0.1) else ""
        form = self.rng.choice(forms)
        return Term(
            f"(SELECT {form.format(call.sql)} {inner.clauses()}{having})", call.kind if form == "{}" else "numeric"
        )

    def correlated_row(self, outer):
        """A table's ids are unique, whether or not an index says so."""
        inner = self.table(self.most_pairs * 12 / outer.rows)
        inner.conditions.append(f"{inner.scope[0].sql} = {self.column(outer.scope, 'int').sql}")
        if self.chance(0.3):
            inner.conditions.append(self.filter(inner.scope + outer.scope))
        value = self.any_term(inner.scope)
        return Term(f"(SELECT {value.sql} {inner.clauses()})", value.kind)

    def comparison(self, value, scope):
        if value.kind in EXACT_KINDS and self.chance(0.8):
            other = self.column(scope, self.kind(EXACT_KINDS), self.rng.choice([Range.TAME] * 4 + [Range.ANY])).sql
        else:
            other = self.term(scope, value.kind, 0).sql
        sides = self.rng.sample([value.sql, other], 2)
        return f"({sides[0]} {self.rng.choice(['<', '<=', '>', '>=', '=', '<>', 'IS DISTINCT FROM'])} {sides[1]})"

    def correlated_test(self, outer, depth=1):
        form = self.rng.choice(["value", "value", "exists", "quantified"])
        if form == "value":
            test = self.comparison(self.correlated_value(outer, depth), outer.scope)
        elif form == "exists":
            inner = self.correlated_source(outer, depth)
            test = f"EXISTS (SELECT {inner.clauses()}{self.rng.choice(['', ' OFFSET 0'])})"
        else:
            inner = self.correlated_source(outer, depth)
            pairs = [self.key_pair(outer.scope, inner.scope) for _ in range(self.rng.choice([1, 1, 1, 1, 2]))]
            quantifier = self.rng.choice(["IN", "IN", "NOT IN", "NOT IN", "< ANY", "<> ANY", ">= ALL", "= ALL"])
            first, second = (", ".join(pair[side] for pair in pairs) for side in (0, 1))
            test = f"(({first}) {quantifier} (SELECT {second} {inner.clauses()}))"
        forms = ["{}"] * 8 + ["(NOT {})"] * 3 + ["({} IS NOT FALSE)", "({} IS NULL)"]
        test = self.rng.choice(forms).format(test)
        return f"({self.filter(outer.scope)} OR {test})" if self.chance(0.2) else test

    def lateral_aggregate(self, left):
        inner, alias = self.correlated_source(left, 1), self.alias()
        calls = [self.own_call(inner, left) for _ in range(self.rng.randint(1, 3))]
        scope = [Term(f"{alias}.c{i}", call.kind) for i, call in enumerate(calls)]
        query = f"SELECT {listed(calls)} {inner.clauses()}"
        condition = self.comparison(scope[0], left.scope) if self.chance(0.3) else "true"
        how = self.rng.choice(["JOIN", "LEFT JOIN"])
        return Source(f"{left.sql} {how} LATERAL ({query}) {alias} ON {condition}", left.scope + scope * 8, left.rows)
