"""TPC-H's 22 queries with fixed parameters.  These are not TPC-H results."""

import argparse
import os
import re
import shutil
from pathlib import Path

from queries import Query
from suite import Suite, chosen, compare_suite
from tpch_tables import TABLES, load_tables

NAMES = [f"tpch_{number:02}" for number in range(1, 23)]


def read_queries(path: Path) -> dict[str, Query]:
    _, *parts = re.split(r"^-- name: q(\d+)\n", path.read_text(), flags=re.MULTILINE)
    queries = {}
    for number, text in zip(parts[::2], parts[1::2], strict=True):
        tables = tuple(table for table in TABLES if re.search(rf"\b{table}\b", text))
        queries[f"tpch_{number}"] = Query(text.strip().removesuffix(";"), tables, "Gpu", warms_peers=True)
    return queries


def compare_tpch(options: argparse.Namespace, device: str) -> list[str]:
    """Returns the faults."""
    if not chosen(NAMES, options):
        return []
    if not (os.environ.get("TPCH_QUERIES") and shutil.which("tpchgen-cli")):
        return ["tpch needs tpchgen-cli, and a file of the queries in TPCH_QUERIES"]
    suite = Suite("tpch", read_queries(Path(os.environ["TPCH_QUERIES"])), load_tables, times_loading=True)
    return compare_suite(suite, options, device)
