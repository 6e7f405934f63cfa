"""A suite's queries with nothing cached, with little GPU memory, and after a restart."""

import statistics
import time
from collections.abc import Mapping

from contenders import TUNED_STOCK
from queries import SLOW_RUNS
from report import figure, markdown
from server import EVICT, as_server_user, psql, read_into_buffers, set_limit, timed

GPU_LIMITS = ("16GB", "2GB")
SECONDS_AFTER_RESTART = 10
COLD = "first run, with nothing cached"

# gpuext_prewarm loads no expressions.  The first run does, where auto would leave them to the background.
WARMING = """SET gpuext.mode = always; {query} \\g /dev/null
    RESET gpuext.mode; SET gpuext.compile = wait; {query} \\g /dev/null
    RESET gpuext.compile;"""

# Milliseconds, by query.
Times = dict[str, float]


def run_each(queries: Mapping[str, str], answers: dict[str, str], runs: int, before: str = "") -> Times:
    """A query's answer must be the same as in its earlier runs."""
    times = {}
    for name, sql in queries.items():
        _, own, found = timed(before.replace("{query}", sql), [sql] * runs)
        if set(found) != {answers.setdefault(name, found[0])}:
            raise SystemExit(f"{name} answers {found[0][:300]!r} for {answers[name][:300]!r}")
        times[name] = statistics.median(own)
    return times


def first_runs_of_stock(queries: Mapping[str, str], cold: Times, warm_stock: Times) -> Times:
    """A new session is slower at first.  So where PostgreSQL's warm time wins, it gets a first run too."""
    lost = {name: sql for name, sql in queries.items() if cold[name] > warm_stock.get(name, 0)}
    return warm_stock | run_each(lost, {}, 1, "SET gpuext.mode = off;")


def prewarm(tables: set[str]) -> str:
    psql(EVICT)
    started = time.monotonic()
    psql("".join(f"SELECT gpuext_prewarm('{table}');" for table in sorted(tables)))
    seconds = time.monotonic() - started
    host, card = (float(size) for size in psql("SELECT sum(host_bytes), sum(gpu_bytes) FROM gpuext_cache").split("|"))
    sizes = f"{card / 1e9:.1f} GB on the card and {host / 1e9:.1f} GB of host memory"
    return f"Prewarming all tables takes {seconds:.1f} s, {sizes}.\n"


def compared(times: Times, others: Times) -> str:
    ratios = {name: others[name] / own for name, own in times.items() if name in others}
    if not ratios:
        return ""
    worst = min(ratios, key=ratios.__getitem__)
    return f"{figure(statistics.geometric_mean(ratios.values()))}; {figure(ratios[worst])} in {worst}"


def measure_loading(queries: Mapping[str, str], tables: set[str], rivals: Mapping[str, Times], device: str) -> str:
    answers: dict[str, str] = {}
    cases = {"warm": run_each(queries, answers, SLOW_RUNS, WARMING)}
    cases["first run, with all cached"] = run_each(queries, answers, 1)

    as_server_user("pg_ctl", "restart", "--silent", "-D", "data", "-l", "server.log")
    time.sleep(SECONDS_AFTER_RESTART)
    cases[f"first run, {SECONDS_AFTER_RESTART} s after a restart"] = run_each(queries, answers, 1)
    for table in tables:
        read_into_buffers(table)
    cases[COLD] = run_each(queries, answers, 1, f"{EVICT};")
    cold_rivals = {
        name: first_runs_of_stock(queries, cases[COLD], times) if name == TUNED_STOCK else times
        for name, times in rivals.items()
    }
    offloaded = sum("Gpu" in psql(f"{EVICT}; EXPLAIN {sql}") for sql in queries.values())
    findings = f"With nothing cached, {offloaded} queries are offloaded.\n{prewarm(tables)}"

    for limit in GPU_LIMITS if device == "cuda" else ():
        set_limit("gpuext.gpu_memory", limit)
        prewarm(tables)
        cases[f"warm, with `gpuext.gpu_memory = {limit}`"] = run_each(queries, answers, SLOW_RUNS, WARMING)
    psql("ALTER SYSTEM RESET gpuext.gpu_memory; SELECT pg_reload_conf()")

    first = next(iter(queries))
    rows = []
    for case, times in cases.items():
        ratios = [compared(times, each) for each in (cold_rivals if case == COLD else rivals).values()]
        rows.append([case, figure(times[first]), figure(sum(times.values())), *ratios])
    head = ["Case", first, "All queries", *(f"Times faster than {name}" for name in rivals)]
    return f"{findings}\n{markdown(head, rows)}"
