"""Where some of the benchmark's queries spend their time and memory."""

import json
import re
import statistics
import subprocess
import time
from pathlib import Path

from meter import open_session
from queries import QUERIES, RUNS, SLOW_RUNS, TABLES, Query
from server import PSQL, psql
from tables import for_tables, make_missing_tables


def join_device_ms(query: Query, device: str) -> list[float]:
    """The join's own time with its hash table to build, and with that cached."""
    (statement,) = query.statements(1)
    explain = f"EXPLAIN (ANALYZE, FORMAT JSON) {statement};\n\\echo ---\n"
    fresh = for_tables("gpuext_evict", query.tables) + for_tables("gpuext_prewarm", query.tables)
    plans = psql(f"SET gpuext.device = {device};\n" + f"{fresh}{explain}{explain}" * SLOW_RUNS).split("---")[:-1]
    times = [json.loads(plan)[0]["Plan"]["Plans"][0]["Device Time"] for plan in plans]
    return [statistics.median(times[0::2]), statistics.median(times[1::2])]


def sending_ms(query: Query) -> float:
    """The time that stock PostgreSQL takes to return the query's rows from a table."""
    psql(f"CREATE TABLE result AS {query.sql}; VACUUM result")
    with open_session() as session:
        session.run("SET gpuext.mode = off;")
        return statistics.median(session.times(["TABLE result"] * RUNS))


def backend_megabytes(query: Query, device: str) -> float:
    """The most private memory that a backend has while it loads the tables and runs the query."""
    peak = 0
    with subprocess.Popen(PSQL, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as session:
        assert session.stdin and session.stdout
        print("SELECT pg_backend_pid();", file=session.stdin, flush=True)
        status = Path(f"/proc/{int(session.stdout.readline())}/status")
        (statement,) = query.statements(1)
        print(
            f"SET gpuext.device = {device};\n{for_tables('gpuext_evict', query.tables)}{statement};", file=session.stdin
        )
        session.stdin.close()
        while session.poll() is None:
            try:
                peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status.read_text()))])
            except OSError:
                break
            time.sleep(0.002)
    return peak / 1024


def print_details(device: str, scale: float) -> None:
    make_missing_tables(TABLES, scale)
    built, cached = join_device_ms(QUERIES["join_rows"], device)
    print(f"\njoin_rows: the join takes {device} {built:.2f} ms, and {cached:.2f} ms once its hash table is cached")
    for name in ("sort_all", "join_rows"):
        print(f"{name}: the backend has at most {backend_megabytes(QUERIES[name], device):.1f} MB of its own")
    print(f"window: stock PostgreSQL takes {sending_ms(QUERIES['window']):.2f} ms to return its rows from a table")
