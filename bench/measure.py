"""Makes the benchmark's tables, checks answers against stock PostgreSQL, and times the queries.

A time is that of the whole statement as psql sees it.  Start this through bench/run.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from capped import time_capped
from choice import sweep_choices
from fuzzy import SECTIONS
from joules import measure_joules, measure_sleep
from live import time_live, time_users
from overhead import time_selects, time_writers
from product import compare_algorithms
from queries import QUERIES, RUNS, SLOW_RUNS, Query, for_tables, make_missing_tables
from server import CORES, PSQL, psql, timed
from stream import time_streams
from sweep import sweep_joins

# In this order, since live and writers change words.
OTHERS = {
    "sweep": sweep_joins,
    "product": compare_algorithms,
    "choice": sweep_choices,
    "joules": measure_joules,
    "sleep": measure_sleep,
    "capped": time_capped,
    "users": time_users,
    "live": time_live,
    "writers": time_writers,
    "selects": time_selects,
}


@dataclass(frozen=True)
class Setup:
    name: str
    settings: str
    device: str = ""
    cold: bool = False


def setups(device: str) -> list[Setup]:
    tuned = f"""SET max_parallel_workers = {CORES - 1}; SET max_parallel_workers_per_gather = {CORES - 1};
                SET min_parallel_table_scan_size = 0; SET work_mem = '1GB'; SET jit = off;"""
    result = [Setup("stock", "SET gpuext.mode = off;"), Setup("stock tuned", f"SET gpuext.mode = off; {tuned}")]
    for name in dict.fromkeys([device, "cpu"]):
        result.append(Setup(f"{name} cold", f"SET gpuext.device = {name};", name, cold=True))
        result.append(Setup(f"{name} warm", f"SET gpuext.device = {name};", name))
        if name == "cuda":
            result.append(Setup("cuda no jit", "SET gpuext.device = cuda; SET gpuext.compile = off;", name))
    return result


def measure(query: Query, setup: Setup, arguments: list[str]) -> tuple[float, list[str]]:
    """The median time in milliseconds, and the answer for each argument."""
    runs = query.stock_runs if not setup.device else SLOW_RUNS if setup.cold else RUNS
    statements = [query.sql.format(run=run, argument=arguments[run]) for run in range(runs)]
    before_each = for_tables("gpuext_evict", query) if setup.cold else ""
    script = f"{setup.settings}\n"
    if setup.device and not setup.cold:
        script += for_tables("gpuext_prewarm", query)
    if setup.name == "cuda warm" and query.node == "GpuAgg":
        script += f"SET gpuext.compile = wait; {statements[0]} \\g /dev/null\nRESET gpuext.compile;\n"
    script += before_each + "".join(query.prepare.format(run=run, argument=arguments[run]) for run in range(runs))
    plan, times, answers = timed(script, statements, before_each)
    if (query.node in plan) != bool(setup.device):
        sys.exit(f"\n{setup.name} has the wrong plan:\n{plan[:2000]}")
    return statistics.median(times), answers


def time_query(query: Query, chosen: list[Setup]) -> None:
    arguments = query.arguments()
    expected: list[str] = []
    index, quiet = query.stock_index, "SET client_min_messages = warning;"
    for setup in chosen:
        if index and not setup.device:
            psql(f"{quiet} SET maintenance_work_mem = '1GB'; CREATE INDEX IF NOT EXISTS for_stock ON {index}")
        else:
            psql(f"{quiet} DROP INDEX IF EXISTS for_stock")
        milliseconds, answers = measure(query, setup, arguments)
        if "GROUP BY" in query.sql:
            answers = ["\n".join(sorted(answer.split("\n"))) for answer in answers]
        expected = expected or answers
        if not (query.is_right(answers[0]) if query.is_right else all(map(str.__eq__, answers, expected))):
            sys.exit(f"\n{setup.name} answers {answers} where {chosen[0].name} answers {expected}")
        print(f"{milliseconds:13.2f}", end="", flush=True)
    print()


def join_device_ms(query: Query, device: str) -> list[float]:
    """The join's own time with its hash table to build, and with that cached."""
    statement = query.sql.format(argument=query.arguments()[0])
    explain = f"EXPLAIN (ANALYZE, FORMAT JSON) {statement};\n\\echo ---\n"
    fresh = for_tables("gpuext_evict", query) + for_tables("gpuext_prewarm", query)
    plans = psql(f"SET gpuext.device = {device};\n" + f"{fresh}{explain}{explain}" * SLOW_RUNS).split("---")[:-1]
    times = [json.loads(plan)[0]["Plan"]["Plans"][0]["Device Time"] for plan in plans]
    return [statistics.median(times[0::2]), statistics.median(times[1::2])]


def sending_ms(query: Query) -> float:
    """The time that stock PostgreSQL takes to return the query's rows from a table."""
    psql(f"CREATE TABLE result AS {query.sql}; VACUUM result")
    output = psql("SET gpuext.mode = off;\n\\timing on\n" + "TABLE result \\g /dev/null\n" * RUNS)
    return statistics.median(map(float, re.findall(r"^Time: ([\d.]+) ms", output, flags=re.MULTILINE)))


def aggregate_device_ms(query: Query) -> float:
    """The time of the generated kernel, with the launches around it."""
    explain = f"EXPLAIN (ANALYZE, FORMAT JSON) {query.sql};\n\\echo ---\n"
    plans = psql("SET gpuext.device = cuda; SET gpuext.compile = wait;\n" + explain * (RUNS + 1)).split("---")[1:-1]
    return float(statistics.median(json.loads(plan)[0]["Plan"]["Device Time"] for plan in plans))


def backend_megabytes(query: Query, device: str) -> float:
    """The most private memory that a backend has while it loads the tables and runs the query."""
    peak = 0
    with subprocess.Popen(PSQL, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as session:
        assert session.stdin and session.stdout
        print("SELECT pg_backend_pid();", file=session.stdin, flush=True)
        status = Path(f"/proc/{int(session.stdout.readline())}/status")
        statement = query.sql.format(argument=query.arguments()[0])
        print(f"SET gpuext.device = {device};\n{for_tables('gpuext_evict', query)}{statement};", file=session.stdin)
        session.stdin.close()
        while session.poll() is None:
            try:
                peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status.read_text()))])
            except OSError:
                break
            time.sleep(0.002)
    return peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the generated tables' rows")
    parser.add_argument(
        "--only",
        help=f"regular expression for the queries and for {', '.join([*SECTIONS, 'stream', *OTHERS])}",
    )
    parser.add_argument("--setups", default="", help="regular expression for the columns, such as 'cuda|tuned'")
    parser.add_argument(
        "--words-only", action="store_const", dest="only", const="^fuzzy", help="the same as --only ^fuzzy"
    )
    options = parser.parse_args()
    device = os.environ["DEVICE"]
    queries = {name: query for name, query in QUERIES.items() if re.search(options.only or "", name)}
    chosen = [setup for setup in setups(device) if re.search(options.setups, setup.name)]

    make_missing_tables((table for query in queries.values() for table in query.tables), options.scale)

    print(f"\n{'ms':14}" + "".join(f"{setup.name:>13}" for setup in chosen))
    for name, query in queries.items():
        print(f"{name:14}", end="", flush=True)
        time_query(query, chosen)
    print()
    if "join_rows" in queries:
        built, cached = join_device_ms(queries["join_rows"], device)
        print(f"join_rows: the join takes {device} {built:.2f} ms, and {cached:.2f} ms once its hash table is cached")
    for name in sorted(queries.keys() & {"sort_all", "join_rows"}):
        print(f"{name}: the backend has at most {backend_megabytes(queries[name], device):.1f} MB of its own")
    for name in sorted(queries.keys() & {"star", "window"}) if device == "cuda" else []:
        print(f"{name}: its GpuAgg takes {device} {aggregate_device_ms(queries[name]):.2f} ms")
    if "window" in queries:
        print(f"window: stock PostgreSQL takes {sending_ms(queries['window']):.2f} ms to return its rows from a table")
    tuned = next((setup.settings for setup in chosen if setup.name == "stock tuned"), None)
    devices = list(dict.fromkeys(setup.device for setup in chosen if setup.device))
    for name, section in SECTIONS.items():
        if re.search(options.only or "", name):
            section(devices, options.scale, tuned)
    if re.search(options.only or "", "stream"):
        time_streams(device, options.scale, tuned)
    for name, other in OTHERS.items():
        if re.search(options.only or "", name):
            other(device, options.scale)


if __name__ == "__main__":
    main()
