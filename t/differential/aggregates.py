"""Random aggregates, time windows and window functions."""

from dataclasses import replace

from expressions import KINDS, Term
from query import Query, listed, ordinals
from sources import Sources
from values import Range

HAS_EXTREMES = set(KINDS) - {"bool", "uuid", "bytea"}
SPREADS = ["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"]
FORMS = {"count": 10, "extreme": 10, "sum": 10, "spread": 3, "float": 4, "bool": 2, "ordered": 0.3}
CHOSEN, ROUNDED = "chosen", "rounded"


def grouped(terms, traits, source, clause, rows):
    chosen, rounded = ({i for i, trait in enumerate(traits) if trait == name} for name in (CHOSEN, ROUNDED))
    return Query(f"SELECT {listed(terms)} {source.clauses()}{clause}", terms, rows, chosen=chosen, rounded=rounded)


class Aggregates(Sources):
    def plain_call(self, scope, may_round):
        rng = self.rng
        depth = rng.choice([1, 2] if self.may_fail else [0, 0, 0, 1, 2])
        floats = [term for term in scope if term.exact]
        form = rng.choices(list(FORMS), list(FORMS.values()))[0]
        if form == "extreme":
            argument = self.term(scope, self.kind(HAS_EXTREMES), depth)
            return replace(argument, sql=f"{rng.choice(['min', 'max'])}({argument.sql})", exact=False), CHOSEN
        if form == "bool":
            return Term(f"{rng.choice(['bool_and', 'bool_or', 'every'])}({self.condition(scope, 1)})", "bool"), ""
        if form == "float" and floats:
            function = rng.choice(["sum", "sum", "avg", *[rng.choice(SPREADS)] * may_round])
            return Term(f"{function}({rng.choice(floats).sql})", "float"), ROUNDED * (function in SPREADS)
        if form in ("sum", "spread"):
            function = rng.choice(SPREADS if form == "spread" else ["sum", "sum", "avg"])
            return Term(f"{function}({self.term(scope, rng.choice(['int', 'numeric']), depth).sql})", "numeric"), ""
        if form == "ordered":
            argument = self.column(scope, "int").sql
            return Term(f"string_agg({argument}::text, '' ORDER BY {argument})", "text"), ""
        argument = rng.choice(["", "DISTINCT "]) + self.any_term(scope).sql if self.chance(0.5) else "*"
        return Term(f"count({argument})", "int", Range.TAME), ""

    def call(self, scope, may_round=False):
        """An aggregate, and whether its result is CHOSEN or ROUNDED."""
        term, trait = self.plain_call(scope, may_round)
        if self.chance(0.15):
            term = replace(term, sql=f"{term.sql} FILTER (WHERE {self.condition(scope, 1)})")
        return term, trait

    def aggregate(self, source, top):
        rng = self.rng
        keys = self.outputs(source.scope, rng.choice([1, 1, 1, 2, 3]), top) if self.chance(0.75) else []
        if keys and self.chance(0.02):
            keys = rng.sample(source.scope, min(rng.randint(9, 14), len(source.scope)))
        with self.failures(top and self.failing == "select" and not keys):
            calls = [self.call(source.scope, top) for _ in range(14 if self.chance(0.02) else rng.randint(1, 4))]
        shown = [(key, CHOSEN) for key in keys] + calls

        # What is computed of the groups must not depend on which of equal values they show.
        results = [self.canonical(term) if trait else term for term, trait in shown if trait != ROUNDED]
        results = [term for term in results if "COLLATE" not in term.sql]
        if results and self.chance(0.3):
            shown.append((self.term(results, self.kind(), rng.randint(1, 2)), ""))
        clause = ""
        if keys and self.chance(0.15) and all("." in key.sql.partition("'")[0] for key in keys):
            clause = ", ".join(key.sql for key in keys)
            shown = shown[1:]
        elif keys:
            # Before 18, stock PostgreSQL does not sort by a constant that ROLLUP has made null.
            rolls_up = self.chance(0.03) and not any("SELECT" in key.sql for key in keys)
            clause = f"ROLLUP ({ordinals(len(keys))})" if rolls_up else ordinals(len(keys))
        clause = clause and f" GROUP BY {clause}"
        if results and self.failing != "select" and self.chance(0.2):
            clause += f" HAVING {self.filter(results)}"
        terms, traits = zip(*shown, strict=True)
        query = grouped(list(terms), traits, source, clause, source.rows if keys else 1)
        query.hidden = [self.call(source.scope)[0], *([self.any_term(results)] if results else [])]
        return query

    def time_windows(self, source, top):
        rng = self.rng
        kind = rng.choice(["timestamp", "timestamptz"])
        stride = rng.choice(["5 min", "1 hour", "1 day"])
        step = f"interval '{stride}'"
        is_series = self.chance(0.3)  # one from infinity has no end
        moment = self.column(source.scope, kind, Range.ANY if self.may_fail and not is_series else Range.TAME).sql
        start = rng.choice([f"date_bin('{stride}', {moment}, '2024-01-01')", f"date_trunc('day', {moment})"])
        key = f"{start} - hop * {step}"
        hops = rng.choice([f"generate_series(0, {rng.randint(-1, 3)}) hop", "(VALUES (0), (1), (1), (NULL)) hops(hop)"])
        if is_series:
            key, hops = "hop", f"generate_series({start} - 2 * {step}, {start}, {step}) hop"
        keys = [Term(key, kind)] + [self.any_term(source.scope)] * self.chance(0.3)
        shown = [(key, CHOSEN) for key in keys] + [self.call(source.scope) for _ in range(rng.randint(1, 2))]
        source.sql += f", {hops}"
        clause = f" GROUP BY {ordinals(len(keys))}" + (" HAVING count(*) > 1" if self.chance(0.2) else "")
        terms, traits = zip(*shown, strict=True)
        return grouped(list(terms), traits, source, clause, source.rows * 3)

    def window_function(self, scope):
        """One whose result does not depend on the order of peers."""
        function = self.rng.choice(["rank()", "dense_rank()", "count(*)", f"max({self.column(scope, 'int').sql})"])
        partition = f"PARTITION BY {self.any_term(scope).sql} " if self.chance(0.6) else ""
        return Term(f"{function} OVER ({partition}ORDER BY {self.any_term(scope).sql})", "int")
