"""How far each query is from the card's limit, and where the rest of its time goes."""

import ctypes
import json
import re
import statistics
from typing import Any

from meter import open_session
from queries import QUERIES, RUNS, SLOW_RUNS, Query
from server import psql
from tables import for_tables, make_missing_tables
from tpch import TPCH

# Of the driver's attributes of a device.
MEMORY_KILOHERTZ = 36
BUS_BITS = 37


def card_bytes_per_ms() -> float:
    """Its memory moves data on both edges of the clock."""
    driver, kilohertz, bits = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    if (
        driver.cuInit(0)
        or driver.cuDeviceGetAttribute(ctypes.byref(kilohertz), MEMORY_KILOHERTZ, 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(bits), BUS_BITS, 0)
    ):
        raise SystemExit("limits: the driver does not describe the card's memory")
    return 2 * kilohertz.value * bits.value / 8


def column_bytes(query: Query) -> float:
    """Of the columns that it names, by PostgreSQL's statistics."""
    names = ",".join(set(re.findall(r"\w+", query.sql + query.prepare)))
    return float(
        psql(f"""
        SELECT sum(stawidth * reltuples::float8)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
            JOIN pg_statistic ON (starelid, staattnum) = (c.oid, attnum)
        WHERE c.oid = ANY ('{{{",".join(query.tables)}}}'::regclass[]) AND attname = ANY ('{{{names}}}')""")
    )


def device_ms(node: dict[str, Any]) -> float:
    return float(node.get("Device Time", 0) + sum(map(device_ms, node.get("Plans", []))))


def parts_of(query: Query, device: str) -> tuple[float, float, float]:
    """The milliseconds of the whole statement, of planning it and of its Gpu nodes."""
    statements = query.statements(RUNS)
    with open_session() as session:
        session.run(f"SET gpuext.device = {device};\n{for_tables('gpuext_prewarm', query.tables)}")
        session.run(f"{query.preparing(RUNS)}SET gpuext.compile = wait;")
        session.times(statements[:1])
        whole = statistics.median(session.times(statements))
        plans = [
            json.loads(session.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement};"))[0]
            for statement in statements[:SLOW_RUNS]
        ]
    planning = statistics.median(plan["Planning Time"] for plan in plans)
    return whole, planning, statistics.median(device_ms(plan["Plan"]) for plan in plans)


def print_limits(device: str, scale: float) -> None:
    """Without a GPU there is no limit to compare with, but the parts are given."""
    queries = QUERIES | TPCH
    make_missing_tables((table for query in queries.values() for table in query.tables), scale)
    rate = card_bytes_per_ms() if device == "cuda" else 0
    titles = ["MB", "whole", "planning", device, "rest"] + (["reading", "times that"] if rate else [])
    print(f"\nlimits: the card's memory moves {rate / 1e6:,.0f} GB/s" if rate else "\nlimits: there is no GPU")
    print(f"{'ms':14}" + "".join(f"{title:>12}" for title in titles))
    for name, query in queries.items():
        size = column_bytes(query)
        whole, planning, working = parts_of(query, device)
        cells = [size / 1e6, whole, planning, working, whole - planning - working]
        cells += [size / rate, working * rate / size] if rate else []
        print(f"{name:14}" + "".join(f"{cell:12,.3f}" for cell in cells), flush=True)
