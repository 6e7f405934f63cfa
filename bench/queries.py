"""The benchmark's tables and queries."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from server import Table, generator, make_tables, psql

COLUMNS = {
    "words": "id int, word text",
    "customer": "c_id int, c_nation int",
    "orders": "o_id int, o_cust int, o_total numeric(12,2), o_at timestamp",
    "sales": "product_id int, seller_id int, price int",
    "sellers": "s_id int, region int",
    "products": "p_id int, category int",
}

RUNS = 9
SLOW_RUNS = 3
LOOKUP_TERMS = 10_000


def search_terms() -> list[str]:
    """A word that is not in the table, and typos of words that are, all ten letters long."""
    words = psql(f"SELECT word FROM words WHERE length(word) = 10 LIMIT {RUNS - 1}").split()
    return ["postgresql"] + [word[:4] + "x" + word[5:] for word in words]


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
    "lookup": Query(
        "EXECUTE lookup_{run}",
        ("words",),
        "GpuScan",
        word_lists,
        prepare="PREPARE lookup_{run} AS SELECT count(*) FROM words WHERE word = ANY ('{argument}');"
        "EXPLAIN EXECUTE lookup_{run} \\g /dev/null\n",
        stock_index="words (word)",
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


def make_missing_tables(names: Iterable[str], scale: float) -> None:
    missing = [name for name in sorted(set(names)) if not psql(f"SELECT to_regclass('{name}')").strip()]
    make_tables(Table(name, COLUMNS[name], generator(name, scale)) for name in missing)


def for_tables(function: str, query: Query) -> str:
    return "".join(f"SELECT {function}('{table}') \\g /dev/null\n" for table in query.tables)
