"""Random expressions over the columns in scope.

In a form, {int} is an expression of that kind, {int.column} a column, {int.constant} a constant, and {zone} or another
key of WORDS one of its words.  {T} stands for the form's own kind.
"""

import re
from contextlib import contextmanager
from dataclasses import dataclass, replace

from schema import CASELESS, INDEXED_COLUMNS
from values import Range, items, quoted, words


@dataclass(frozen=True)
class Term:
    """A column in scope, or an expression."""

    sql: str
    kind: str
    range: Range = Range.ANY
    distinct: int = 2  # about how many values it has
    exact: bool = False


# How often each kind is chosen.
KINDS = {
    "int": 30,
    "text": 16,
    "numeric": 11,
    "float": 11,
    "date": 6,
    "timestamp": 6,
    "timestamptz": 7,
    "bool": 3,
    "char": 3,
    "time": 2,
    "uuid": 2,
    "bytea": 2,
    "interval": 2,
    "enum": 2,
    "citext": 2,
    "inet": 1,
}

INDEXED_KINDS = {"int", "text", "numeric", "float", "date", "timestamptz", "char"}

ZONES = words(
    """UTC Europe/Berlin America/New_York America/Sao_Paulo Australia/Lord_Howe Asia/Kathmandu Pacific/Apia
    Europe/Moscow Africa/Casablanca <+0330>-3:30"""
)
FIELDS = words("epoch year isoyear quarter month week day doy dow isodow century")
CLOCK_FIELDS = words("epoch hour minute second microseconds milliseconds")
WORDS = {
    "compare": words("= <> < <= > >= < >"),
    "order": words("< <= > >="),
    "sign": words("+ -"),
    "not": ["", "NOT "],
    "truth": words("TRUE FALSE UNKNOWN"),
    "extreme": words("greatest least"),
    "rounding": words("round trunc floor ceil"),
    "places": words("0 1 2 3 7 20 -1"),
    "count": words("0 1 2 3 5"),
    "integer": words("int2 int4 int8"),
    "zone": [quoted(zone) for zone in [*ZONES, "MSK", "EST", "CEST", "+05"]],
    "unit": [quoted(u) for u in words("milliseconds second minute hour hour day day week month quarter year decade")],
    "datefield": FIELDS,
    "clockfield": CLOCK_FIELDS,
    "field": FIELDS + CLOCK_FIELDS,
    "stride": [quoted(stride) for stride in items("5 min, 1 hour, 7 days, 1 day 1 sec, 0.25 sec, 90 min")],
    "shift": [
        f"interval '{shift}'"
        for shift in items("1 day, 24 hours, 1 month, -1 year, 90 min, 1 mon -1 day 2 hours, 0, 13 mons, 0.000001 sec")
    ],
    "origin": [quoted(origin) for origin in items("2000-01-01, 2024-03-31 02:30, 1960-06-01 00:00:00.5, 2300-01-01")],
    "pattern": [quoted(p) for p in [*words(r"a% %a %b% _ __% %é% a_% %a%b% % %\%% %\_ prefix% %_a_% %%e _é%"), ""]],
    "regex": [quoted(p) for p in words(r"[ab]. ^a b$ ^$ (ab|É)+ \w{3} \mb [[:upper:]] ^[^a]*$ (.)\1 a(?=b) e.{9}a \s")],
    "similar": [quoted(p) for p in words("(a|b)% %[A-Z]_ _{2,3} %é+")],
    "matches": words("~ ~* !~ !~*"),
    "layout": [quoted(layout) for layout in items("YYYY-MM, HH24, Dy, IYYY IW")],
    "folding": words("lower upper initcap btrim ltrim rtrim reverse unaccent lower soundex dmetaphone"),
}

# These raise no error, whatever their operands.
CHOICES = [
    "coalesce({T}, {T})",
    "nullif({T}, {T})",
    "{extreme}({T}, {T})",
    "{extreme}({T}, {T}, {T.constant})",
    "CASE WHEN {bool} THEN {T} ELSE {T} END",
    "CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T.constant} END",
    "CASE {int.column} WHEN 1 THEN {T} WHEN {int.constant} THEN {T.column} ELSE {T.constant} END",
]
TESTS = [
    *["({T} {compare} {T.constant})"] * 3,
    *["({T} {compare} {T})"] * 2,
    "({T.constant} {order} {T})",
    "({T} IS {not}NULL)",
    "({T} IS {not}DISTINCT FROM {T})",
    "({T} {not}BETWEEN SYMMETRIC {T.constant} AND {T.constant})",
    "({T} {not}IN ({T.constant}, {T.constant}, {T.constant}))",
    "({T} {not}IN (" + ", ".join(["{T.constant}"] * 14) + "))",
    "({T} {compare} ALL ('{}'))",
    "(({T}, {int.column}) {order} ({T.constant}, {int.constant}))",
]

# These raise no error on tame operands.
FORMS = {
    "bool": [
        "({bool} AND {bool})",
        "({bool} OR {bool})",
        "({bool} OR {bool})",
        "(NOT {bool})",
        "({bool} IS {not}{truth})",
        "({int} {compare} {numeric})",
        "({int} {compare} {float})",
        "({numeric} {compare} {float})",
        "({numeric} / nullif({numeric.column}, 0) {compare} {numeric})",
        "({int.column} {compare} {int}::numeric / nullif({int.column}, 0))",
        "({numeric} {compare} {numeric.constant} / 3)",
        "({date} {compare} {timestamp})",
        "({date} {compare} {timestamptz})",
        "({timestamp} {compare} {timestamptz})",
        "({char} {compare} {text})",
        "({text} {not}LIKE {pattern})",
        "({text} {not}LIKE {pattern})",
        "({char} LIKE {pattern})",
        "({text.column} LIKE {text.column})",
        "({text} {not}ILIKE {pattern})",
        "({text} {matches} {regex})",
        "({text} {matches} {regex})",
        "({text} {not}SIMILAR TO {similar})",
        "({citext} LIKE {pattern})",
        "({citext} ~ {regex})",
        "({inet} << {inet.constant})",
        "({jsonb.column} ? 'n')",
        "(now() > {timestamptz.constant} OR random() < 0)",
        "(current_user <> {text.constant})",
        "(SELECT max(k) {order} {int.constant} FROM few)",
        "(({int.column}, {text.column}) {order} ({int.constant}, {text.constant}))",
    ],
    "int": [
        "({int} {sign} {int})",
        "({int.column} {sign} {int.constant})",
        "({int.column} * {int.column}::int8)",
        "({int.column}::int4 * {count})",
        "({int} / nullif({int}, 0))",
        "({int} % nullif({int}, 0))",
        "({int} % 7)",
        "({int} / -3)",
        "abs({int})",
        "doubled({int.column})",
        "halved({int})",
        "({int.column} + zone_hours())",
        "(- {int})",
        "{int.column}::int8",
        "{float.column}::{integer}",
        "{numeric.column}::{integer}",
        "{bool}::int",
        "length({text})",
        "length({char})",
        "length({bytea})",
        "({date} - {date})",
        "levenshtein({text}, {text})",
        "({jsonb.column}->>'n')::int",
        "strpos({text}, 'a')",
        "(SELECT count(*) FROM few JOIN tiny USING (small))",
    ],
    "float": [
        "({float} {sign} {float})",
        "({float.column} * {float})",
        "({float} / nullif({float.column}, 0))",
        "({float} * {int.column})",
        "abs({float})",
        "sqrt(abs({float}))",
        "(- {float})",
        "{rounding}({float})",
        "{int}::float8",
        "{int}::float4",
        "{float}::float4",
        "{float}::float8",
        "{numeric}::float8",
        "{numeric.column}::float4",
        "date_part('{field}', {timestamp})",
        "date_part('{field}', {timestamptz})",
        "date_part('{field}', {date})",
        "date_part('{clockfield}', {time})",
        "jaro_winkler_similarity({text}, {text})",
        "jaro_similarity({text}, {text})",
        "jaccard({text}, {text})",
        "ln((abs({int.column} % 7) + 1)::numeric)::float8",
        "similarity({text}, {text})",
        "({text} <<<-> {text})",
    ],
    "numeric": [
        "({numeric} {sign} {numeric})",
        "({numeric} * {numeric})",
        "({numeric} {sign} {int})",
        "({numeric} % nullif({numeric}, 0))",
        "({numeric} / nullif({numeric.column}, 0))",
        "({numeric} / nullif({int}, 0))",
        "sqrt(abs({numeric})::numeric)",  # an aggregate of this kind may be an integer, whose root is a float
        "abs({numeric})",
        "(- {numeric})",
        "{rounding}({numeric})",
        "round({numeric}, {places})",
        "trunc({numeric}, {places})",
        "{int}::numeric",
        "{float.column}::numeric",
        "{numeric.column}::numeric(4,1)",
        "{numeric.column}::numeric(18,6)",
        "{int.column}::numeric(12,2)",
        "extract({field} FROM {timestamp})",
        "extract({field} FROM {timestamptz})",
        "extract({datefield} FROM {date})",
        "extract({clockfield} FROM {time})",
    ],
    "date": ["({date} {sign} {int.column}::int4)", "({count} + {date})", "{timestamp}::date", "{timestamptz}::date"],
    "time": ["{timestamp}::time", "{timestamptz}::time", "({time} {sign} {shift})", "{time}::time(0)"],
    "timestamp": [
        "({timestamp} {sign} {shift})",
        "({date} {sign} {shift})",
        "({date} + {time})",
        "{date}::timestamp",
        "{timestamptz}::timestamp",
        "{timestamp}::timestamp(0)",
        "({timestamptz} AT TIME ZONE {zone})",
        "date_trunc({unit}, {timestamp})",
        "date_bin({stride}, {timestamp}, {origin})",
    ],
    "timestamptz": [
        "({timestamptz} {sign} {shift})",
        "({shift} + {timestamptz})",
        "{date}::timestamptz",
        "{timestamp}::timestamptz",
        "({timestamp} AT TIME ZONE {zone})",
        "date_trunc({unit}, {timestamptz})",
        "date_trunc({unit}, {timestamptz}, {zone})",
        "date_bin({stride}, {timestamptz}, {origin})",
    ],
    "text": [
        *["{folding}({text})"] * 3,
        "left({text}, {places})",
        "right({text}, {count})",
        "substr({text}, {places})",
        "substr({text}, {count}, {count})",
        "({text.column} || {text.column})",
        "concat({text.column}, {int.column})",
        "concat({text.column}, ' ', {text.column})",
        "cleaned({text})",
        "concat_ws(' ', {text.column}, {char.column})",
        "replace({text}, 'a', 'bb')",
        "{char}::text",
        "{int.column}::text",
        "{text}::varchar(3)",
        "regexp_replace({text}, '[^a-c]', '', 'g')",
        "split_part({text}, 'a', 2)",
        "squeezed({text})",
        "({jsonb.column}->>'city')",
        "({jsonb.column}#>>ARRAY['home', 'floor'])",
        "to_char({timestamptz}, {layout})",
        "to_char({date}, {layout})",
        "{enum}::text",
        "{citext}::text",
    ],
    "interval": ["({timestamp} - {timestamp})", "({interval} {sign} {interval})"],
    "char": ["{text}::char(3)"],
}

# Only a query that may fail has these.
FAILING_FORMS = {
    "int": [
        "({int} / {int})",
        "({int} % {int})",
        "({int} * {int})",
        "{int}::{integer}",
        "{numeric}::{integer}",
        "(SELECT 1 / min(small) FROM few)",
        "(SELECT 1 / {int.constant})",
        "nullif({text.column}, '')::int",
    ],
    "float": ["({float} / {float})", "({float} * {float})", "sqrt({float.column})"],
    "numeric": [
        "({numeric} % {numeric})",
        "({numeric} / {numeric})",
        "{numeric}::numeric(3,2)",
        "{numeric}::numeric(17,0)",
    ],
}

# These make equal values look the same.
CANONICAL = {
    "float": "({} + 0)",
    "numeric": "trim_scale({})",
    "char": "{}::char(9)",
    "interval": "justify_interval({})",
    "citext": "lower({}::text)::citext",
}

# A nondeterministic collation refuses these.
NEEDS_DETERMINISM = re.compile(r"LIKE|~|SIMILAR|replace|strpos|split_part")

PLAIN_DISTANCES = [
    *["levenshtein({}, {})"] * 4,
    "({} <~> {})",
    "edits({}, {})",
    "damerau_levenshtein({}, {})",
    "levenshtein_less_equal({}, {}, 2)",
    "levenshtein_less_equal({}, {}, {count})",
    "levenshtein({}, {}, {count}, {count}, {count})",
    "levenshtein_less_equal({}, {}, 1, 2, {count}, {count})",
]
THRESHOLDS = [
    *["{D} <= {count}"] * 4,
    "{D} < 3",
    "2 >= {D}",
    "{D} = {count}",
    "{D} BETWEEN 1 AND 3",
    "{D} IN (0, 2)",
    "{D} > 6",
    "{D} <= {int.column} % 4",
    "{D} <= greatest(1, length({A}) / 4)",
    "{D} + {E} <= 4",
    "least({D}, {E}) <= 1",
    "({D} <= 1 OR {A} = {B})",
    "({D} <= 1 OR {bool})",
    "NOT {D} > 2",
    "1 - {D}::numeric / greatest(length({A}), length({B}), 1) >= 0.6",
    "1 - {D}::float8 / greatest(length({A}), length({B}), 1) > 0.5",
    "{D}::numeric / nullif(length({A}) + length({B}), 0) {order} 0.25",
    "CASE WHEN {A} = {B} THEN 2 WHEN {D} <= 2 THEN 1 ELSE 0 END >= 1",
    "jaro_winkler_similarity({A}, {B}) >= 0.8",
    "jaro_winkler_similarity({A}, {B}) {order} 0.7",
    "jaro_winkler_similarity({A}, {B}) >= 0.93",
    "jaro_similarity({A}, {B}) >= 0.9",
    "jaccard({A}, {B}) > 0.7",
    *["({A}) % ({B})"] * 2,
    "({A}) <% ({B})",
    "({A}) %> ({B})",
    "({A}) <<% ({B})",
    "(({A}) %>> ({B}) OR {D} <= 1)",
    "similarity({A}, {B}) {order} 0.5",
    "({A}) <-> ({B}) < 0.4",
    "greatest(word_similarity({A}, {B}), word_similarity({B}, {A})) >= 0.75",
]
TRIGRAM_DISTANCES = ["<->", "<->", "<<->", "<->>", "<<<->", "<->>>"]


class Expressions:
    """Those of one query, which has one collation besides the default, so that none conflict."""

    def __init__(self, rng, schema):
        self.rng = rng
        self.collation = rng.choice(schema.collations) if rng.random() < 0.4 else ""
        self.columns = [column for column in schema.columns if column.collation in ("", self.collation)]
        # Where the indexed columns are the only ones, the stock plan often has the order or the keys of an index.
        if rng.random() < 0.25:
            self.columns = [c for c in self.columns if c.name in INDEXED_COLUMNS or c.kind not in INDEXED_KINDS]
        self.latest = ""  # the name of the column that was last chosen
        self.parameters = [] if rng.random() < 0.15 else None  # each a type and a literal

        # Errors are confined to the outermost select list, or to a table's only condition, or may be anywhere.
        # A trap raises one for a few rows, which the stock plan may well skip.
        self.failing = rng.choices(["", "select", "condition", "anywhere", "trap"], [66, 10, 4, 7, 13])[0]
        self.may_fail = self.failing == "anywhere"  # whether the next expressions may raise one

    @contextmanager
    def failures(self, allowed):
        before = self.may_fail
        self.may_fail = before or allowed
        yield
        self.may_fail = before

    def chance(self, probability):
        return self.rng.random() < probability

    def kind(self, among=KINDS):
        kinds = [kind for kind in KINDS if kind in among]
        return self.rng.choices(kinds, [KINDS[kind] for kind in kinds])[0]

    def pick(self, candidates):
        """Prefers what a device holds.  Candidates are columns or terms."""
        return self.rng.choices(candidates, [(6, 4, 1)[candidate.range] for candidate in candidates])[0]

    def literal(self, column):
        return quoted(None if self.chance(0.01) else self.rng.choice(column.values))

    def bound(self, type, literal):
        """A constant, a parameter or a subquery with that value."""
        if self.parameters is not None and self.chance(0.6):
            self.parameters.append((type, literal))
            return f"${len(self.parameters)}"
        return f"(SELECT {literal}::{type})::{type}" if self.chance(0.03) else f"{literal}::{type}"

    def constant(self, kind, most):
        """Usually a value of the latest column, which it is likely to be compared with."""
        columns = [c for c in self.columns if c.kind == kind and c.range <= most]
        latest = [c for c in columns if c.name == self.latest and self.chance(0.8)]
        column = self.pick(latest or columns)
        return self.bound(column.type, self.literal(column))

    def column(self, scope, kind, most=Range.ANY):
        candidates = [term for term in scope if term.kind == kind and term.range <= most]
        if not candidates:
            return Term(self.constant(kind, most), kind, most, 1)
        term = self.pick(candidates)
        self.latest = column_name(term)
        if kind == "text" and self.collation and self.chance(0.4):
            return Term(f"({term.sql} COLLATE {self.collation})", kind, term.range, term.distinct)
        return term

    def fill(self, form, scope, depth=0, most=Range.TAME, **given):
        most = Range.ANY if self.may_fail else most

        def part(match):
            name, _, shape = match[1].partition(".")
            if name in WORDS:
                return self.rng.choice(WORDS[name])
            if name != "T" and name in given:
                return given[name]
            kind = given.get(name, name)
            if shape == "constant":
                return self.constant(kind, most)
            return self.term(scope, kind, 0 if shape else self.rng.randint(0, depth), most).sql

        return re.sub(r"\{([\w.]+)\}", part, form)

    def form(self, kind):
        forms = FORMS[kind] + (FAILING_FORMS.get(kind, []) if self.may_fail else [])
        return self.rng.choice([f for f in forms if self.collation != CASELESS or not NEEDS_DETERMINISM.search(f)])

    def term(self, scope, kind, depth, most=Range.ANY):
        if kind == "bool" and (depth > 0 or self.chance(0.7)):
            return Term(self.condition(scope, depth), kind)
        if depth == 0:
            return self.column(scope, kind, most)
        if kind in FORMS and self.chance(0.75):
            return Term(self.fill(self.form(kind), scope, depth - 1), kind)
        return Term(f"({self.fill(self.rng.choice(CHOICES), scope, depth - 1, most, T=kind)})", kind)

    def any_term(self, scope):
        kind = self.kind({term.kind for term in scope})
        return self.term(scope, kind, self.rng.choice([1, 1, 2] if self.may_fail else [0, 0, 0, 0, 1, 1, 2, 3]))

    def outputs(self, scope, count, top):
        with self.failures(top and self.failing == "select"):
            return [self.any_term(scope) for _ in range(1 if self.may_fail and self.chance(0.6) else count)]

    def canonical(self, term):
        form = "lower({})" if term.kind == "text" and self.collation == CASELESS else CANONICAL.get(term.kind, "{}")
        return replace(term, sql=form.format(term.sql))

    def condition(self, scope, depth):
        if depth > 0 and self.chance(0.35):
            return self.fill(self.form("bool"), scope, depth - 1)
        kind = self.kind({term.kind for term in scope} - {"bool"} or {"int"})
        return self.fill(self.rng.choice(TESTS), scope, depth, Range.ANY, T=kind)

    def filter(self, scope):
        """A condition that is seldom so narrow that no row passes."""
        condition = self.condition(scope, self.rng.randrange(3))
        narrow = re.search(r" = |IS NULL|IS NOT DISTINCT|UNKNOWN| AND |(?<!NOT) (IN|LIKE) ", condition)
        return f"(NOT {condition})" if narrow and self.chance(0.5) else condition

    def string_pair(self, left, right):
        """Two strings that are often near each other.  Without a right scope, the second is a constant."""
        most = Range.ANY if self.may_fail else Range.EDGE
        first = self.column(left, "text", most)
        wrapper = self.rng.choice(["{}"] * 6 + ["lower({})", "unaccent({})", "coalesce({}, '')", "left({}, 5)"])
        second = self.counterpart(first, right, most).sql if right else self.constant("text", most)
        return wrapper.format(first.sql), wrapper.format(second)

    def counterpart(self, term, scope, most=Range.ANY):
        """Usually the same column of another table."""
        twins = [t for t in scope if column_name(t) == column_name(term) and t.kind == term.kind and t.range <= most]
        return self.rng.choice(twins) if twins and self.chance(0.8) else self.column(scope, term.kind, most)

    def distance(self, a, b):
        form = self.fill(self.rng.choice(PLAIN_DISTANCES), [])
        return form.format(*self.rng.sample([a, b], 2))

    def nearness(self, left, right):
        """A sort key, and its direction, that puts similar strings first."""
        a, b = self.string_pair(left, right)
        if self.chance(0.15):
            return Term(f"jaro_winkler_similarity({a}, {b})", "float"), " DESC NULLS LAST"
        if self.chance(0.25):
            return Term(f"(({a}) {self.rng.choice(TRIGRAM_DISTANCES)} ({b}))", "float"), ""
        if self.chance(0.1):
            return Term(f"({self.distance(a, b)}::float8 / greatest(length({a}), 1))", "float"), ""
        return Term(self.distance(a, b), "int"), self.rng.choice([""] * 8 + [" DESC", " NULLS FIRST"])

    def threshold(self, left, right):
        a, b = self.string_pair(left, right)
        other = self.distance(*self.string_pair(left, right))
        return self.fill(self.rng.choice(THRESHOLDS), left + right, A=a, B=b, D=self.distance(a, b), E=other)


def column_name(term):
    match = re.match(r"\(?\w+\.(\w+)", term.sql)
    return match[1] if match else term.sql
