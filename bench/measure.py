"""Makes the benchmark's tables, checks the answers, and times the queries beside stock PostgreSQL and the peers.

A time is that of the whole statement as its client sees it.  Start this through bench/run.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from capped import time_capped
from choice import sweep_choices
from compare import compare, compare_smaller
from contenders import Contender, setups
from details import print_details
from fuzzy import confirm_batch, confirm_dedupe, time_names, time_rates
from linkage import time_linkage
from live import time_live, time_users
from overhead import time_selects, time_writers
from product import compare_algorithms
from publish import publish, publish_findings
from queries import QUERIES
from regret import time_regret
from report import write_charts, write_tables
from sleep import measure_sleep
from stream import time_streams
from suite import compare_suite
from sweep import sweep_joins
from tpcds import compare_tpcds
from tpch import compare_tpch
from trigrams import time_trigrams
from weblog import WEBLOG
from writing import time_writing

GROWN = ("fuzzy_filter", "fuzzy_dedupe", "join_sum", "star")
OPTIONAL_MODULES = ("duckdb", "rapidfuzz", "symscan", "splink", "numpy", "matplotlib")


def time_splink(_device: str, scale: float) -> str | None:
    if not find_spec("splink"):
        return None
    from splink_job import compare_back_ends

    return compare_back_ends(scale)


# In this order, since live and writers change words.  Those that return findings have a place in the manual.
SECTIONS: dict[str, Callable[[str, float], str | None]] = {
    "fuzzy_batch_check": confirm_batch,
    "fuzzy_dedupe_check": confirm_dedupe,
    "details": print_details,
    "names": time_names,
    "rates": time_rates,
    "trigrams": time_trigrams,
    "linkage": time_linkage,
    "splink": time_splink,
    "writing": time_writing,
    "stream": time_streams,
    "sweep": sweep_joins,
    "product": compare_algorithms,
    "choice": sweep_choices,
    "sleep": measure_sleep,
    "capped": time_capped,
    "users": time_users,
    "live": time_live,
    "writers": time_writers,
    "selects": time_selects,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the generated tables' rows")
    parser.add_argument(
        "--only",
        default="",
        help="regular expression for the queries, for tpch_*, tpcds_* and weblog_*, for joules (all but those), "
        f"for limits (all), for loading (beside tpch), and for growth, regret, {', '.join(SECTIONS)}",
    )
    for option, pattern in (("--peers", "joules|tpch|tpcds|weblog|growth"), ("--words-only", "^fuzzy")):
        parser.add_argument(option, action="store_const", dest="only", const=pattern, help=f"--only '{pattern}'")
    parser.add_argument("--setups", default="", help="regular expression for the columns, such as 'cuda|tuned|DuckDB'")
    parser.add_argument("--limit", type=float, default=60, help="the seconds after which a suite's query is cut off")
    parser.add_argument("--queries", type=int, default=1000, help="how many random queries regret times")
    parser.add_argument("--seed", type=int, default=1, help="of regret's first schema")
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder for the tables and the charts")
    parser.add_argument(
        "--docs", action="store_true", help="write the figures of each whole suite or section into docs/benchmarks.md"
    )
    return parser.parse_args()


def compare_and_report(options: argparse.Namespace, device: str) -> None:
    only, scale = re.compile(options.only).search, options.scale
    queries = {name: query for name, query in QUERIES.items() if only(name) or only("limits") or only("joules")}
    everyone: list[Contender] = [*setups(device)]
    if find_spec("duckdb"):
        from peer_duckdb import DuckDB

        everyone.append(DuckDB())
    if find_spec("rapidfuzz") and find_spec("numpy"):
        from peer_rapidfuzz import RapidFuzz

        everyone.append(RapidFuzz())
    if find_spec("symscan"):
        from peer_symscan import SymScan

        everyone.append(SymScan())
    chosen = [contender for contender in everyone if re.search(options.setups, contender.name)]
    results = compare_smaller({name: QUERIES[name] for name in GROWN}, chosen, scale) if only("growth") else []
    write = partial(write_tables, results, scale, f"{device} warm", device, options.out)
    for more in compare(queries, chosen, scale) if queries else []:
        results += more
        write()  # a run that is cut short keeps what it has
    if results:
        print(f"\n{write()}")
        write_charts(results, scale, options.out)
    if options.docs and len(queries) == len(QUERIES):
        whole = [result for result in results if result.scale == scale]
        publish("operators", whole, f"{device} warm", device, "\n", options.out)


def main() -> None:
    options = parse_options()
    device = os.environ["DEVICE"]
    if missing := [name for name in OPTIONAL_MODULES if not find_spec(name)]:
        print(f"The peers and charts that need {', '.join(missing)} are left out.")
    compare_and_report(options, device)
    faults = time_regret(options, device) + compare_tpch(options, device) + compare_tpcds(options, device)
    faults += compare_suite(WEBLOG, options, device)
    for name, section in SECTIONS.items():
        if re.search(options.only, name) and (findings := section(device, options.scale)):
            publish_findings(name, findings, options, device)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
