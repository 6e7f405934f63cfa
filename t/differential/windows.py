"""Random window functions."""

from dataclasses import replace

from aggregates import DIRECTIONS, Aggregates
from expressions import Term
from query import Query, listed
from values import Range

RANKS = {"rank()": "int", "dense_rank()": "int", "percent_rank()": "float", "cume_dist()": "float"}
EXCLUSIONS = ["", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"]
SPANS = ["'0'", "'1 hour'", "'2 days'", "'1 month'"]

# The offsets that a range of each kind of key may have.
OFFSETS = {
    "int": ("int8", ["0", "1", "7", "300"]),
    "numeric": ("numeric", ["0", "0.5", "20", "'Infinity'"]),
    "float": ("float8", ["0", "0.25", "100", "'Infinity'"]),
    "date": ("interval", SPANS),
    "timestamp": ("interval", SPANS),
    "timestamptz": ("interval", SPANS),
}


class Windows(Aggregates):
    def frame(self, mode, offsets):
        def offset():
            return self.bound(offsets[0], self.rng.choice(offsets[1]))

        places = sorted(self.rng.choices([0, 1, 2, 3, 4] if offsets else [0, 2, 4], k=2))
        if places in ([0, 0], [4, 4]):
            return ""
        forms = ["UNBOUNDED PRECEDING", "{} PRECEDING", "CURRENT ROW", "{} FOLLOWING", "UNBOUNDED FOLLOWING"]
        start, end = (forms[place].format(place % 2 and offset()) for place in places)
        return f" {mode} BETWEEN {start} AND {end}{self.rng.choice(EXCLUSIONS)}"

    def window(self, scope, mode, last_keys=()):
        key = self.column(scope, self.kind(OFFSETS)) if self.chance(0.5) else self.any_term(scope)
        partition = f"PARTITION BY {self.any_term(scope).sql} " if self.chance(0.6) else ""
        if mode == "RANGE" and not last_keys and self.chance(0.15):
            return f"({partition})"
        order = ", ".join([key.sql + self.rng.choice(DIRECTIONS), *last_keys])
        offsets = OFFSETS["int"] if mode != "RANGE" else not last_keys and OFFSETS.get(key.kind)
        return f"({partition}ORDER BY {order}{self.frame(mode, offsets) if self.chance(0.7) else ''})"

    def aggregate_over(self, scope, window):
        term, trait = self.call(scope, in_window=True)
        term = replace(term, sql=f"{term.sql} OVER {window}")
        return self.canonical(term) if trait else term

    def window_function(self, scope, window=None):
        """One whose result does not depend on the order of peers."""
        window = window or self.window(scope, self.rng.choice(["RANGE", "GROUPS"]))
        if self.chance(0.7):
            return self.aggregate_over(scope, window)
        rank = self.rng.choice(list(RANKS))
        return Term(f"{rank} OVER {window}", RANKS[rank], Range.TAME)

    def positional_function(self, scope):
        """One whose result may."""
        ids = [term.sql for term in scope if term.sql.endswith(".id") and self.chance(0.9)]
        window = self.window(scope, self.rng.choice(["ROWS", "ROWS", "RANGE", "GROUPS"]), ids)
        value, count = self.canonical(self.any_term(scope)), self.bound("int", self.rng.choice(["1", "2", "5", "40"]))
        steps = self.rng.choice([count, f"({self.column(scope, 'int', Range.TAME).sql} % 3)::int"])
        if self.chance(0.3):
            return self.aggregate_over(scope, window)
        calls = ["row_number()", f"ntile({count})", f"nth_value({value.sql}, {count})"]
        calls += [f"{name}({value.sql})" for name in ("lag", "lead", "first_value", "last_value")]
        calls += [f"lag({value.sql}, {steps})", f"lead({value.sql}, {steps}, {value.sql})"]
        return Term(f"({self.rng.choice(calls)} OVER {window})::text", "text")

    def windowed(self, source, top):
        shared = self.window(source.scope, "RANGE") if self.chance(0.3) else None
        terms = [self.window_function(source.scope, shared) for _ in range(self.rng.randint(1, 3))]
        terms += [self.any_term(source.scope), *(term for term in source.scope if term.sql.endswith(".id"))]
        return Query(f"SELECT {listed(terms)} {source.clauses()}", terms, source.rows)
