"""The tables of the benchmark's queries, by name."""

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace

from server import CORES, Table, generator, make_tables, psql

TERMS = 25
TPCH_FACTOR = 10

COLUMNS = {
    "words": "id int, word text",
    "customer": "c_id int, c_nation int",
    "orders": "o_id int, o_cust int, o_total numeric(12,2), o_at timestamp",
    "sales": "product_id int, seller_id int, price int",
    "sellers": "s_id int, region int",
    "products": "p_id int, category int",
}

TPCH_COLUMNS = {
    "region": "r_regionkey int, r_name char(25)",
    "nation": "n_nationkey int, n_name char(25), n_regionkey int",
    "supplier": "s_suppkey int, s_nationkey int",
    "part": "p_partkey int, p_type varchar(25)",
    "customer": """c_custkey int, c_name varchar(25), c_nationkey int, c_acctbal numeric(15,2), c_mktsegment char(10),
        c_phone char(15), c_address varchar(40), c_comment varchar(117)""",
    "orders": """o_orderkey int, o_custkey int, o_totalprice numeric(15,2), o_orderdate date, o_orderpriority char(15),
        o_shippriority int""",
    "lineitem": """l_orderkey int, l_partkey int, l_suppkey int, l_quantity numeric(15,2),
        l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2), l_returnflag char(1),
        l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date, l_shipmode char(10)""",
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
    if match := re.fullmatch(r"tpch\.(\w+)", name):
        source = shlex.join([os.environ["GENERATE_TPCH"], match[1], str(TPCH_FACTOR * scale)])
        return Table(name, TPCH_COLUMNS[match[1]], source, parts=max(CORES // 2, 1) if match[1] == "lineitem" else 1)
    if name == "dictionary":
        source = f"awk 'NR % {max(round(1 / scale), 1)} == 0' {shlex.quote(os.environ['WORD_LIST'])} | nl -ba -w1"
        return Table(name, "id int, entry text", source)
    return Table(name, COLUMNS[name], generator(name, scale))


def make_missing_tables(names: Iterable[str], scale: float) -> None:
    psql("SET client_min_messages = warning; CREATE SCHEMA IF NOT EXISTS tpch")
    missing = [name for name in sorted(set(names)) if not psql(f"SELECT to_regclass('{name}')").strip()]
    if missing:
        make_tables(define_table(name, scale) for name in missing)


def for_tables(function: str, tables: Iterable[str]) -> str:
    return "".join(f"SELECT {function}('{table}') \\g /dev/null\n" for table in tables)
