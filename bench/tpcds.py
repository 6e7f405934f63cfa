"""TPC-DS's 99 queries with fixed parameters, on tables with their primary keys.  These are not TPC-DS results."""

import argparse
import json
import os
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from keyed_tables import Definition, load_files
from queries import Query
from suite import Suite, chosen, compare_suite

FACTOR = 2
NAMES = [f"tpcds_{number:02}" for number in range(1, 100)]
TIED = ("tpcds_44",)


def compare_tpcds(options: argparse.Namespace, device: str) -> list[str]:
    """Returns the faults."""
    if not chosen(NAMES, options):
        return []
    if not (python := os.environ.get("TPCDS_PYTHON")):
        return ["tpcds needs a Python with DuckDB's tpcds extension in TPCDS_PYTHON"]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("tpcds_data.py")
        subprocess.run([python, "-B", script, f"{FACTOR * options.scale:g}", folder], check=True)
        suite = json.loads(Path(folder, "suite.json").read_text())
        tables = {name: Definition(**table) for name, table in suite["tables"].items()}
        queries = {
            name: Query(
                text.strip().removesuffix(";"),
                tuple(table for table in tables if re.search(rf"\b{table}\b", text)),
                "Gpu",
                has_ties=name in TIED,
                warms_peers=True,
            )
            for name, text in suite["queries"].items()
        }
        return compare_suite(Suite("tpcds", queries, partial(load_files, tables, Path(folder))), options, device)
