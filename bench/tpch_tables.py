"""Loads TPC-H's tables from tpchgen-cli, with their primary keys and the usual indexes."""

import re
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from server import CORES, PSQL, CopyToPeer, at_once, psql, read_into_buffers

FACTOR = 10
MONEY = "numeric(15,2)"

# The connections that copy a table take turns at so many bytes, which keeps its rows about in order.
BLOCK = 1 << 20
BYTES_PER_CONNECTION = 256 << 20


@dataclass(frozen=True)
class Definition:
    columns: str
    key: str
    indexes: tuple[str, ...] = ()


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


def copy_table(path: Path) -> None:
    name, turn = path.stem, threading.Lock()
    not_null = ", ".join(f"ALTER {column} SET NOT NULL" for column in re.findall(r"\w+", TABLES[name].key))
    psql(f"CREATE TABLE {name} ({TABLES[name].columns}); ALTER TABLE {name} {not_null}")

    def next_lines() -> bytes:
        with turn:
            return file.read(BLOCK) + file.readline()

    def copy_some(_connection: int) -> None:
        with subprocess.Popen([*PSQL, "-c", f"COPY {name} FROM STDIN (FORMAT csv)"], stdin=subprocess.PIPE) as process:
            assert process.stdin
            process.stdin.writelines(iter(next_lines, b""))
        if process.returncode:
            raise SystemExit(f"tpch: could not copy {name}")

    with path.open("rb") as file:
        file.readline()
        at_once(copy_some, range(min(path.stat().st_size // BYTES_PER_CONNECTION + 1, max(CORES * 3 // 4, 2))))


def finish_table(name: str) -> None:
    """No older transaction may be open, or VACUUM leaves the visibility map empty."""
    table = TABLES[name]
    read_into_buffers(name)
    unique = f"CREATE UNIQUE INDEX {name}_pkey ON {name} ({table.key})"
    at_once(psql, [unique, *(f"CREATE INDEX ON {name} ({columns})" for columns in table.indexes)])
    psql(f"ALTER TABLE {name} ADD PRIMARY KEY USING INDEX {name}_pkey; VACUUM ANALYZE {name}")


def load_tables(scale: float, copy_to_peer: CopyToPeer | None) -> None:
    started = time.monotonic()

    def note(step: str) -> None:
        print(f"tpch: {step} after {time.monotonic() - started:.0f} s", flush=True)

    def load_peer(folder: str) -> None:
        for name, table in TABLES.items():
            if copy_to_peer:
                copy_to_peer(name, table.columns, f"'{folder}/{name}.csv' (HEADER)", scale)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as beside:
        subprocess.run(["tpchgen-cli", "csv", "--quiet", "-s", f"{FACTOR * scale:g}", "-o", folder], check=True)
        note(f"generated scale factor {FACTOR * scale:g}")
        peer = beside.submit(load_peer, folder)
        at_once(copy_table, [Path(folder, f"{name}.csv") for name in TABLES])
        peer.result()
    note("copied")
    at_once(finish_table, TABLES)
    note("indexed and vacuumed")
    at_once(psql, [f"SELECT gpuext_prewarm('{name}')" for name in TABLES])
    note("cached")
