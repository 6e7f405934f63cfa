"""How far each query is from the card's limit, and where the rest of its time goes."""

import ctypes
import json
import re
import statistics
from dataclasses import dataclass
from functools import cache
from typing import Any

from meter import Session
from queries import SLOW_RUNS, Query
from server import psql

# Of the driver's attributes of a device.
MEMORY_KILOHERTZ = 36
BUS_BITS = 37


@dataclass(frozen=True)
class Parts:
    size: float  # of the query's columns
    planning_ms: float
    device_ms: float


@cache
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


def parts_of(query: Query, session: Session) -> Parts:
    """The session has the settings and the prepared statements."""
    plans = [json.loads(session.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {s};"))[0] for s in query.statements(SLOW_RUNS)]
    return Parts(
        column_bytes(query),
        statistics.median(plan["Planning Time"] for plan in plans),
        statistics.median(device_ms(plan["Plan"]) for plan in plans),
    )
