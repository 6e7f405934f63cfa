"""Makes the benchmark's tables, checks the answers, and times the queries beside stock PostgreSQL and the peers.

A time is that of the whole statement as its client sees it.  Start this through bench/run.
"""

import argparse
import os
import re
from functools import partial
from pathlib import Path

from capped import time_capped
from choice import sweep_choices
from compare import compare, compare_smaller
from contenders import Contender, setups
from details import print_details
from fuzzy import confirm_batch, confirm_dedupe, time_names, time_rates
from live import time_live, time_users
from overhead import time_selects, time_writers
from product import compare_algorithms
from queries import QUERIES
from report import write_tables
from sleep import measure_sleep
from stream import time_streams
from sweep import sweep_joins
from tpch import TPCH

GROWN = ("fuzzy_filter", "fuzzy_dedupe", "join_sum", "star")

# In this order, since live and writers change words.
SECTIONS = {
    "fuzzy_batch_check": confirm_batch,
    "fuzzy_dedupe_check": confirm_dedupe,
    "details": print_details,
    "names": time_names,
    "rates": time_rates,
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
        help="regular expression for the queries, for limits (all of them), for joules (all but tpch_), "
        f"and for growth, {', '.join(SECTIONS)}",
    )
    for option, pattern in (("--peers", "joules|tpch|growth"), ("--words-only", "^fuzzy")):
        parser.add_argument(option, action="store_const", dest="only", const=pattern, help=f"--only '{pattern}'")
    parser.add_argument("--setups", default="", help="regular expression for the columns, such as 'cuda|tuned|DuckDB'")
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder for the tables and the charts")
    return parser.parse_args()


def compare_and_report(options: argparse.Namespace, device: str) -> None:
    only, scale, has_packages = re.compile(options.only).search, options.scale, os.environ["HAS_PACKAGES"]
    offered = QUERIES | TPCH
    queries = {
        name: offered[name] for name in offered if only(name) or only("limits") or (name in QUERIES and only("joules"))
    }
    everyone: list[Contender] = [*setups(device)]
    if has_packages:
        from charts import draw_charts
        from peers import DuckDB, RapidFuzz

        everyone += [DuckDB(), RapidFuzz()]
    chosen = [contender for contender in everyone if re.search(options.setups, contender.name)]
    results = compare_smaller({name: QUERIES[name] for name in GROWN}, chosen, scale) if only("growth") else []
    write = partial(write_tables, results, scale, f"{device} warm", options.out)
    for more in compare(queries, chosen, scale) if queries else []:
        results += more
        write()  # a run that is cut short keeps what it has
    if results:
        print(f"\n{write()}")
        if has_packages:
            draw_charts(results, scale, options.out)
        print(f"The results are in {options.out}.")


def main() -> None:
    options = parse_options()
    device = os.environ["DEVICE"]
    compare_and_report(options, device)
    for name, section in SECTIONS.items():
        if re.search(options.only, name):
            section(device, options.scale)


if __name__ == "__main__":
    main()
