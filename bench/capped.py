"""The benchmark's queries on a GPU that is short of memory.

First gpuext.gpu_memory is a quarter of what their tables take there.  Then it is not set, but another program has
nearly all of the card.
"""

import ctypes
import json
import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from queries import QUERIES, TABLES, Query
from server import psql, set_limit, timed
from tables import for_tables, make_missing_tables

Tables = tuple[str, ...]

SHARE = 4
MEGABYTE = 1 << 20
LEFT_FREE = 300 * MEGABYTE
RUNS = 3
FEWER_RUNS = {"fuzzy_dedupe": 1}
SHOWN = ("Runs", "Partitions", "Rows in Host Memory", "Work in Host Memory", "Share of CPU Helpers", "Fallback")

FAILURES = "SELECT sum(failures) FROM gpuext_stat"

SHARING_RUNS = 25
SHARING = {
    "the GPU alone": "SET gpuext.cpu_help = off;",
    "both": "",
    "the cpu device alone": "SET gpuext.device = cpu;",
}


@dataclass(frozen=True)
class Outcome:
    milliseconds: float
    answers: list[list[str]]
    notes: str  # what the Gpu nodes did

    def agrees(self, query: Query, whole: "Outcome") -> bool:
        if "Fallback" in self.notes:
            return False
        if query.is_right:
            return query.is_right("\n".join(self.answers[0]))
        return all(answer == whole.answers[run % RUNS] for run, answer in enumerate(self.answers))


def run(query: Query, runs: int, settings: str = "") -> Outcome:
    """The time is the median, after a run that warms."""
    statements = (query.statements(RUNS) * runs)[:runs]
    script = settings + query.preparing(RUNS)
    script += f"SET gpuext.compile = wait; EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {statements[0]};\n\\echo ---\n"
    plan, times, answers = timed(script, statements)
    nodes, notes = [json.loads(plan.split("---")[0])[0]["Plan"]], []
    for node in nodes:
        nodes += node.get("Plans", [])
        notes += [f"{key}: {node[key]}" for key in SHOWN if key in node]
    notes += [] if query.node in plan else ["Fallback: the plan is stock"]
    return Outcome(statistics.median(times), [sorted(answer.split("\n")) for answer in answers], ", ".join(notes))


@contextmanager
def crowded_card() -> Iterator[None]:
    """This process is the other program."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, memory, free, total = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(), ctypes.c_size_t()
    if (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        or driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(free.value - LEFT_FREE))
    ):
        sys.exit("capped: could not take the card's memory")
    try:
        yield
    finally:
        driver.cuDevicePrimaryCtxRelease_v2(0)


def gpu_megabytes(tables: Tables) -> int:
    """Of the columns alone, before anything is derived from them."""
    psql(for_tables("gpuext_evict", tables) + for_tables("gpuext_prewarm", tables))
    names = ",".join(tables)
    size = psql(f"SELECT sum(gpu_bytes) FROM gpuext_cache WHERE relation = ANY ('{{{names}}}'::regclass[])")
    return int(size) // MEGABYTE


def grouped_queries(scale: float) -> dict[Tables, dict[str, Query]]:
    """Each gives the same arguments every time."""
    make_missing_tables(TABLES, scale)
    groups: dict[Tables, dict[str, Query]] = {}
    for name, query in QUERIES.items():
        if name != "lookup_param":
            groups.setdefault(query.tables, {})[name] = query.pinned()
    return groups


def time_capped(device: str, scale: float) -> None:
    if device != "cuda":
        print("capped: there is no GPU to cap")
        return
    groups = grouped_queries(scale)
    sizes: dict[Tables, int] = {}
    whole: dict[str, Outcome] = {}
    for tables, queries in groups.items():
        sizes[tables] = gpu_megabytes(tables)
        whole |= {name: run(query, RUNS) for name, query in queries.items()}

    wrong = []

    def report(label: str, name: str, query: Query, runs: int, settings: str = "") -> None:
        failures = psql(FAILURES)
        outcome = run(query, runs, settings)
        print(
            f"{name:14}{label:>22}{whole[name].milliseconds:12.2f}{outcome.milliseconds:12.2f}  {outcome.notes}",
            flush=True,
        )
        if not outcome.agrees(query, whole[name]) or psql(FAILURES) != failures:
            wrong.append(f"{name} ({label})")

    print(f"\n{'ms':36}{'unbounded':>12}{'short':>12}")
    for tables, queries in groups.items():
        cap = max(sizes[tables] // SHARE, 1)
        set_limit("gpuext.gpu_memory", f"{cap}MB")
        psql(for_tables("gpuext_prewarm", tables))
        for name, query in queries.items():
            report(f"{cap} of {sizes[tables]} MB", name, query, FEWER_RUNS.get(name, RUNS))
            for who, settings in SHARING.items() if name == "star" else []:
                report(who, name, query, SHARING_RUNS, settings)

    set_limit("gpuext.gpu_memory", "-1")
    with crowded_card():
        for tables, queries in groups.items():
            psql(for_tables("gpuext_prewarm", tables))
            for name, query in queries.items():
                report(f"{LEFT_FREE // MEGABYTE} MB free", name, query, FEWER_RUNS.get(name, RUNS))
    if wrong:
        sys.exit(f"capped: wrong, or not on the device: {', '.join(wrong)}")
