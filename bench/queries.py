"""The benchmark's queries."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

from server import psql
from tables import slice_name

RUNS = 9
SLOW_RUNS = 3
LOOKUP_TERMS = 10_000
TERM_TABLES = [f"terms_{run}" for run in range(RUNS)]

BATCH = "SELECT t.id, min(levenshtein(word, term)) FROM {words}, {terms} t GROUP BY t.id"
DEDUPE = "SELECT count(*) FROM {0} a JOIN {1} b ON a.id < b.id AND levenshtein(a.{2}, b.{2}) <= 2"


def search_terms() -> list[str]:
    """A word that is not in the table, and typos of words that are, all ten letters long.  Too few are repeated."""
    words = psql(f"SELECT word FROM words WHERE length(word) = 10 LIMIT {RUNS - 1}").split()
    return list(islice(cycle(["postgresql"] + [word[:4] + "x" + word[5:] for word in words]), RUNS))


def word_lists() -> list[str]:
    step = max(int(psql("SELECT max(id) FROM words")) // LOOKUP_TERMS, RUNS)
    return psql(
        f"SET gpuext.mode = off; SELECT array_agg(word) FROM words WHERE id % {step} < {RUNS} GROUP BY id % {step}"
    ).split()


def all_orders_but_one() -> list[str]:
    return [psql("SELECT max(o_id) - 1 FROM orders").strip()] * RUNS


def is_joined_row(answer: str) -> bool:
    """A join's last row may be any of them.  That there is one shows that the count is right."""
    (row,) = answer.split()
    order, nation = row.split("|")
    found = psql(
        f"SET gpuext.mode = off; SELECT c_nation FROM customer JOIN orders ON o_cust = c_id WHERE o_id = {order}"
    )
    return found.strip() == nation


@dataclass(frozen=True)
class Query:
    sql: str  # takes each run's number and argument, as does prepare
    tables: tuple[str, ...]
    node: str
    arguments: Callable[[], list[str]] = lambda: [""] * RUNS
    prepare: str = ""
    stock_index: str = ""
    stock_runs: int = SLOW_RUNS
    is_right: Callable[[str], bool] | None = None  # if answers cannot be compared
    has_ties: bool = False  # it sorts by its first column alone, in which some rows are equal
    duckdb_sql: str = ""
    warms_peers: bool = False  # by a run that is not timed
    slices: Mapping[str, int] = field(default_factory=dict)  # who gets only one row in so many of the first table

    def pinned(self) -> "Query":
        """The same query, with the same arguments every time."""
        return replace(self, arguments=self.arguments().copy)

    def statements(self, runs: int) -> list[str]:
        return [self.sql.format(run=run, argument=argument) for run, argument in enumerate(self.arguments()[:runs])]

    def preparing(self, runs: int) -> str:
        return "".join(replace(self, sql=self.prepare).statements(runs))

    def factor(self, family: str, scale: float) -> int:
        return max(round(self.slices.get(family, 1) * min(scale, 1)), 1)

    def sliced(self, factor: int) -> "Query":
        """Only the table's first mention changes."""
        name = slice_name(self.tables[0], factor)
        sql = re.sub(rf"\b{self.tables[0]}\b", name, self.sql, count=1)
        return replace(self, sql=sql, tables=tuple(dict.fromkeys([name, *self.tables])))


QUERIES = {
    "fuzzy_filter": Query(
        "SELECT count(*) FROM words WHERE levenshtein(word, '{argument}') <= 2", ("words",), "GpuScan", search_terms
    ),
    "fuzzy_top10": Query(
        "SELECT word FROM words ORDER BY levenshtein(word, '{argument}'), id LIMIT 10",
        ("words",),
        "GpuScan",
        search_terms,
    ),
    "fuzzy_batch": Query(
        BATCH.format(words="words", terms="{argument}"),
        ("words", *TERM_TABLES),
        "GpuFuzzyJoin",
        TERM_TABLES.copy,
        stock_runs=1,
        slices={"stock": 100},
    ),
    "fuzzy_dedupe": Query(
        DEDUPE.format("dictionary", "dictionary", "entry"),
        ("dictionary",),
        "GpuFuzzyJoin",
        stock_runs=1,
        slices={"stock": 10_000, "DuckDB": 10_000, "RapidFuzz": 100},
    ),
    "lookup": Query(
        "EXECUTE lookup_{run}",
        ("words",),
        "GpuScan",
        word_lists,
        prepare="PREPARE lookup_{run} AS SELECT count(*) FROM words WHERE word = ANY ('{argument}');"
        "EXPLAIN EXECUTE lookup_{run} \\g /dev/null\n",
        stock_index="words (word)",
        duckdb_sql="SELECT count(*) FROM words WHERE word IN (SELECT unnest(string_split('{argument}'[2:-2], ',')))",
    ),
    "lookup_param": Query(
        "EXECUTE lookup_{run}('{argument}')",
        ("words",),
        "GpuScan",
        word_lists,
        prepare="PREPARE lookup_{run}(text[]) AS SELECT count(*) FROM words WHERE word = ANY ($1);"
        "SET plan_cache_mode = force_generic_plan; EXPLAIN EXECUTE lookup_{run}(NULL) \\g /dev/null\n",
        stock_index="words (word)",
    ),
    "sort_all": Query(
        "SELECT o_id FROM orders ORDER BY o_total, o_at, o_id OFFSET {argument}",
        ("orders",),
        "GpuSort",
        all_orders_but_one,
        stock_runs=1,
    ),
    "join_rows": Query(
        "SELECT o_id, c_nation FROM customer JOIN orders ON o_cust = c_id OFFSET {argument}",
        ("customer", "orders"),
        "GpuHashJoin",
        all_orders_but_one,
        stock_runs=1,
        is_right=is_joined_row,
    ),
    "join_sum": Query(
        "SELECT c_nation, sum(o_total) FROM customer JOIN orders ON o_cust = c_id GROUP BY c_nation",
        ("customer", "orders"),
        "GpuAgg",
        stock_runs=1,
    ),
    "star": Query(
        "SELECT category, sum(price) FROM sales, sellers, products"
        " WHERE product_id = p_id AND seller_id = s_id AND region = 0 GROUP BY category",
        ("sales", "sellers", "products"),
        "GpuAgg",
        stock_runs=1,
    ),
    "window": Query(
        "SELECT date_trunc('minute', o_at), count(*), max(o_total) FROM orders GROUP BY 1",
        ("orders",),
        "GpuAgg",
        stock_runs=1,
    ),
}

TABLES = {table for query in QUERIES.values() for table in query.tables}
