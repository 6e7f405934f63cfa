"""The tables of the benchmark's queries, by name."""

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace

from server import Table, generator, make_tables, psql

TERMS = 25

COLUMNS = {
    "words": "id int, word text",
    "customer": "c_id int, c_nation int",
    "orders": "o_id int, o_cust int, o_total numeric(12,2), o_at timestamp",
    "sales": "product_id int, seller_id int, price int",
    "sellers": "s_id int, region int",
    "products": "p_id int, category int",
}


def terms_table(name: str, number: int, alphabet: str = "latin", lengths: tuple[int, int] = (3, 20)) -> Table:
    return Table(name, "id int, term text", generator(alphabet, 10**9 + number * TERMS, TERMS, *lengths))


def slice_name(table: str, factor: int) -> str:
    """A table with one row in so many of another."""
    return f"{table}_by_{factor}" if factor > 1 else table


def define_table(name: str, scale: float) -> Table:
    if match := re.fullmatch(r"(\w+)_by_(\d+)", name):
        whole = define_table(match[1], scale)
        return replace(whole, name=name, source=f"{whole.source} | awk '$1 % {match[2]} == 0'")
    if match := re.fullmatch(r"terms_(\d+)", name):
        return terms_table(name, int(match[1]))
    if name == "dictionary":
        source = f"awk 'NR % {max(round(1 / scale), 1)} == 0' {shlex.quote(os.environ['WORD_LIST'])} | nl -ba -w1"
        return Table(name, "id int, entry text", source)
    return Table(name, COLUMNS[name], generator(name, scale))


def make_missing_tables(names: Iterable[str], scale: float) -> None:
    missing = [name for name in sorted(set(names)) if not psql(f"SELECT to_regclass('{name}')").strip()]
    if missing:
        make_tables(define_table(name, scale) for name in missing)


def for_tables(function: str, tables: Iterable[str]) -> str:
    return "".join(f"SELECT {function}('{table}') \\g /dev/null\n" for table in tables)
