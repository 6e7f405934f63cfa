"""Random aggregates, time windows and window functions."""

from dataclasses import replace

from expressions import KINDS, Term
from query import Query, listed, ordinals
from sources import Sources
from values import Range

HAS_EXTREMES = set(KINDS) - {"bool", "uuid", "bytea"}
SPREADS = ["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"]
FORMS = {"count": 10, "extreme": 10, "sum": 10, "spread": 3, "float": 4, "bool": 2, "bits": 1, "pair": 1}
GROUP_FORMS = {"concatenation": 2, "percentile": 3, "distinct": 1.5}  # that no window has
OF_PAIRS = ["regr_count", "regr_avgx", "regr_avgy"]
DIRECTIONS = ["", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
CHOSEN, ROUNDED = "chosen", "rounded"


def grouped(terms, traits, source, clause, rows):
    chosen, rounded = ({i for i, trait in enumerate(traits) if trait == name} for name in (CHOSEN, ROUNDED))
    return Query(f"SELECT {listed(terms)} {source.clauses()}{clause}", terms, rows, chosen=chosen, rounded=rounded)


class Aggregates(Sources):
    def sorting_call(self, scope, form, depth):
        rng = self.rng
        direction = rng.choice(DIRECTIONS)
        if form == "distinct":
            kind = rng.choice(["int", "int", "numeric"])
            argument, function = self.term(scope, kind, depth).sql, rng.choice(["sum", "avg"])
            # A sum shows the scale of whichever of two equal numerics PostgreSQL has met first.
            is_chosen = kind == "numeric" and function == "sum"
            return Term(f"{function}(DISTINCT {argument})", "numeric"), CHOSEN * is_chosen
        if form == "concatenation":
            value = self.canonical(self.column(scope, rng.choice(["int", "text", "uuid"]))).sql
            text = f'({value})::text COLLATE "C"'
            first = rng.choice(["", f"{self.any_term(scope).sql}{direction}, "])
            calls = [
                f"string_agg({text}, ',' ORDER BY {first}{text})",
                f"string_agg(DISTINCT {text}, '' ORDER BY {text}{direction})",
                f"array_agg({value} ORDER BY {first}{text})",
            ]
            return Term(rng.choice(calls), "opaque"), ""
        fraction = self.bound("float8", rng.choice(["0", "0.1", "0.5", "0.5", "0.99", "1"]))
        if self.chance(0.4):
            value = self.term(scope, "int", depth).sql
            return Term(f"percentile_cont({fraction}) WITHIN GROUP (ORDER BY {value}{direction})", "float"), ""
        value = self.term(scope, self.kind({term.kind for term in scope}), depth)
        call = rng.choice(["mode()", f"percentile_disc({fraction})"])
        return replace(value, sql=f"{call} WITHIN GROUP (ORDER BY {value.sql}{direction})", exact=False), CHOSEN

    def plain_call(self, scope, may_round, in_window):
        rng = self.rng
        depth = rng.choice([1, 2] if self.may_fail else [0, 0, 0, 1, 2])
        floats = [term for term in scope if term.exact]
        forms = FORMS if in_window else FORMS | GROUP_FORMS
        form = rng.choices(list(forms), list(forms.values()))[0]
        if form in GROUP_FORMS:
            return self.sorting_call(scope, form, depth)
        if form == "bits":
            argument = self.term(scope, "int", depth).sql
            return Term(f"{rng.choice(['bit_and', 'bit_or'])}({argument})", "int"), ""
        if form == "pair" and floats:
            function = rng.choice(OF_PAIRS + ["regr_sxx", "regr_syy"] * may_round)
            pair = f"{rng.choice(floats).sql}, {rng.choice(floats).sql}"
            return Term(f"{function}({pair})", "int" if "count" in function else "float"), ROUNDED * ("_s" in function)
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
        argument = (
            rng.choice(["", "" if in_window else "DISTINCT "]) + self.any_term(scope).sql if self.chance(0.5) else "*"
        )
        return Term(f"count({argument})", "int", Range.TAME), ""

    def call(self, scope, may_round=False, in_window=False):
        """An aggregate, and whether its result is CHOSEN or ROUNDED."""
        term, trait = self.plain_call(scope, may_round, in_window)
        if self.chance(0.15):
            term = replace(term, sql=f"{term.sql} FILTER (WHERE {self.condition(scope, 1)})")
        if term.kind == "opaque":
            term = Term(f'(md5(({term.sql})::text) COLLATE "default")', "text")
        return term, trait

    def grouping_sets(self, count):
        keys = [str(i + 1) for i in range(count)]
        some = [f"({', '.join(self.rng.sample(keys, self.rng.randint(0, count)))})" for _ in range(2)]
        forms = [
            f"ROLLUP ({ordinals(count)})",
            f"CUBE ({ordinals(count)})",
            f"GROUPING SETS ({', '.join(some + keys)})",
            f"1, ROLLUP ({ordinals(count)})",
        ]
        return self.rng.choice(forms)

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
            is_plain = len(keys) < 5 and all("." in key.sql.partition("'")[0] for key in keys)
            is_plain = is_plain and not any(mark in key.sql for key in keys for mark in ("SELECT", "$"))

            # And it takes two equal keys for one when it sorts.
            has_sets = is_plain and self.chance(0.15) and len({key.sql for key in keys}) == len(keys)
            clause = self.grouping_sets(len(keys)) if has_sets else ordinals(len(keys))
            if is_plain and self.chance(0.5 if has_sets else 0.05):
                shown.append((Term(f"grouping({', '.join(key.sql for key in keys)})", "int"), ""))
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
