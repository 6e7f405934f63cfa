"""Loads TPC-H's tables from tpchgen-cli, with their primary keys and the usual indexes."""

import subprocess
import tempfile
from pathlib import Path

from keyed_tables import Definition, load_files
from server import CopyToPeer

FACTOR = 10
MONEY = "numeric(15,2)"

TABLES = {
    "lineitem": Definition(
        f"""l_orderkey bigint, l_partkey int, l_suppkey int, l_linenumber int, l_quantity {MONEY},
        l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, l_returnflag char(1), l_linestatus char(1),
        l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
        l_comment varchar(44)""",
        "l_orderkey, l_linenumber",
        ("l_partkey, l_suppkey",),
    ),
    "orders": Definition(
        f"""o_orderkey bigint, o_custkey int, o_orderstatus char(1), o_totalprice {MONEY}, o_orderdate date,
        o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79)""",
        "o_orderkey",
        ("o_custkey",),
    ),
    "partsupp": Definition(
        f"ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost {MONEY}, ps_comment varchar(199)",
        "ps_partkey, ps_suppkey",
        ("ps_suppkey",),
    ),
    "part": Definition(
        f"""p_partkey int, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25), p_size int,
        p_container char(10), p_retailprice {MONEY}, p_comment varchar(23)""",
        "p_partkey",
    ),
    "customer": Definition(
        f"""c_custkey int, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15),
        c_acctbal {MONEY}, c_mktsegment char(10), c_comment varchar(117)""",
        "c_custkey",
    ),
    "supplier": Definition(
        f"""s_suppkey int, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15),
        s_acctbal {MONEY}, s_comment varchar(101)""",
        "s_suppkey",
    ),
    "nation": Definition("n_nationkey int, n_name char(25), n_regionkey int, n_comment varchar(152)", "n_nationkey"),
    "region": Definition("r_regionkey int, r_name char(25), r_comment varchar(152)", "r_regionkey"),
}


def load_tables(scale: float, copy_to_peer: CopyToPeer | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tpchgen-cli", "csv", "--quiet", "-s", f"{FACTOR * scale:g}", "-o", folder], check=True)
        load_files(TABLES, Path(folder), scale, copy_to_peer)
