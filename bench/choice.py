"""Compares what auto chooses with stock PostgreSQL and each device, by measured energy times time."""

import math
import re
import statistics
import time
from dataclasses import dataclass, replace

from meter import SECONDS, Session, Usage, batch_size, open_session
from server import Table, generator, make_tables, psql

# None of them is a size that gpuext_calibrate() uses.
ROWS = (1_000, 5_000, 30_000, 300_000, 3_000_000, 50_000_000)
ITEMS = "id int, ref int, kind int, amount numeric(8,2), word text"

OPERATORS = {
    "fuzzy scan": "SELECT count(*) FROM {table} WHERE levenshtein(word, 'postgresql') <= 2",
    "fuzzy join": "SELECT count(*) FROM {table} a JOIN probes b ON levenshtein(a.word, b.word) <= 2",
    "hash join": "SELECT a.id, b.kind FROM {table} a JOIN {table} b ON a.ref = b.id OFFSET {rows}",
    "aggregate": "SELECT kind, count(*), sum(amount) FROM {table} GROUP BY kind",
    "sort": "SELECT id FROM {table} ORDER BY amount, id OFFSET {rows}",
}

SETTINGS = {
    "cuda": "SET gpuext.mode = always; SET gpuext.device = cuda;",
    "cpu": "SET gpuext.mode = always; SET gpuext.device = cpu;",
    "stock": "SET gpuext.mode = off;",
    "auto": "SET gpuext.mode = auto; SET gpuext.device = auto;",
}

TOLERANCE = 1.2

# What takes so many times as long as another cannot make up for it by its power.  It is not looped.
HOPELESS = 2.0
PROBE_MS = 40
MOST_PROBES = 20
LEAST_TIMEOUT_MS = 300


@dataclass(frozen=True)
class Case:
    rows: int
    milliseconds: dict[str, float]  # from a few runs
    usages: dict[str, Usage]
    chosen: str

    @property
    def best(self) -> str:
        return min(self.usages.keys() - {"auto"}, key=lambda name: self.usages[name].product)

    def excess(self, name: str) -> float:
        return self.usages[name].product / self.usages[self.best].product if name in self.usages else math.inf


def probe(session: Session, statement: str, is_cached: bool, timeout_ms: float) -> float:
    """A rough time.  Cached columns are brought to the device first, and an aggregate gets its kernel."""
    if is_cached:
        session.run(f"SET gpuext.compile = wait; {statement} \\g /dev/null\nRESET gpuext.compile;")
    session.run(f"SET statement_timeout = {int(timeout_ms) if timeout_ms < math.inf else 0};")
    times = session.times([statement])
    while sum(times) < PROBE_MS and len(times) < MOST_PROBES or len(times) < 2 and times[0] < LEAST_TIMEOUT_MS:
        times += session.times([statement])
    session.run("RESET statement_timeout;")
    return statistics.median_low(times)


def take_turns(session: Session, statement: str, names: list[str], about_ms: float) -> dict[str, Usage]:
    """Half of each one's time is a loop for its power.  Then they alternate, since the host's speed drifts."""
    usages = {}
    for name in names:
        session.run(SETTINGS[name])
        usages[name] = session.loop([statement], about_ms, SECONDS / 2)
    times = {name: [usage.milliseconds] for name, usage in usages.items()}
    end = time.monotonic() + SECONDS / 2 * len(names)
    while time.monotonic() < end:
        for name in names:
            session.run(SETTINGS[name])
            times[name] += session.times([statement] * batch_size(about_ms))
    return {name: replace(usage, milliseconds=statistics.median_low(times[name])) for name, usage in usages.items()}


def measure_case(session: Session, statement: str, rows: int, is_cached: bool, names: list[str]) -> Case:
    rough: dict[str, float] = {}
    for name in names:
        session.run(SETTINGS[name])
        limit = max(min(rough.values(), default=math.inf) * HOPELESS, LEAST_TIMEOUT_MS)
        rough[name] = probe(session, statement, is_cached and name != "stock", limit)
    contenders = [name for name in names if rough[name] < HOPELESS * min(rough.values())]
    usages = take_turns(session, statement, [*contenders, "auto"], min(rough.values()))
    device = re.search(r"Device: (cpu|cuda)", session.run(f"EXPLAIN {statement};"))
    return Case(rows, rough, usages, device[1] if device else "stock")


def break_even(before: Case, after: Case) -> float:
    """Where the better of two sizes changes, with ratios taken to grow as a power of the rows."""

    def lead(case: Case) -> float:
        if before.best in case.usages and after.best in case.usages:
            return math.log(case.usages[before.best].product / case.usages[after.best].product)
        slower, faster = (min(case.milliseconds[name], 1e9) for name in (before.best, after.best))
        return 2 * math.log(slower / faster)

    share = lead(before) / (lead(before) - lead(after))
    return float(before.rows * (after.rows / before.rows) ** min(max(share, 0), 1))


def describe(case: Case, names: list[str]) -> str:
    def cell(name: str) -> str:
        usage = case.usages.get(name)
        if not usage:
            return f"({case.milliseconds[name]:.3g})" if case.milliseconds[name] < math.inf else "(slow)"
        return f"{usage.milliseconds:.4g} {usage.gpu_watts + usage.host_watts:.0f}W"

    cells = "".join(f"{cell(name):>14}" for name in [*names, "auto"])
    return f"{case.rows:11,}{cells}{case.best:>7}{case.chosen:>7}{case.excess('auto'):7.2f}"


def make_items(scale: float) -> list[int]:
    sizes = [rows for rows in ROWS if rows <= ROWS[-1] * scale]
    tables = [Table("probes", "id int, word text", generator("latin", 10**9, 25, 3, 20))]
    for rows in reversed(sizes):
        tables.append(Table(f"cached_{rows}", ITEMS, generator("items", rows)))
        tables.append(Table(f"streamed_{rows}", ITEMS, generator("items", rows), is_cacheable=False))
    make_tables((table for table in tables if not psql(f"SELECT to_regclass('{table.name}')").strip()), quiet=True)
    return sizes


def sweep_operator(session: Session, operator: str, kind: str, sizes: list[int], names: list[str]) -> list[Case]:
    print(f"\n{operator}, {kind}: ms and watts of {', '.join(names)} and auto; the best, auto's choice and its excess")
    cases: list[Case] = []
    for rows in sizes:
        statement = OPERATORS[operator].format(table=f"{kind}_{rows}", rows=rows)
        cases.append(measure_case(session, statement, rows, kind == "cached", names))
        print(describe(cases[-1], names), flush=True)
    for before, after in zip(cases, cases[1:], strict=False):
        if before.best != after.best:
            print(f"{after.best} takes over from {before.best} at about {break_even(before, after):,.0f} rows")
    return cases


def sweep_choices(device: str, scale: float) -> str:
    sizes = make_items(scale)
    names = [*dict.fromkeys([device, "cpu"]), "stock"]
    psql("SET client_min_messages = warning; SELECT gpuext_calibrate()")
    with open_session() as session:
        cases = [
            case
            for operator in OPERATORS
            for kind in ("cached", "streamed")
            for case in sweep_operator(session, operator, kind, sizes, names)
        ]
    psql("SELECT gpuext_reset_calibration()")
    measured = sum(case.excess("auto") <= TOLERANCE for case in cases)
    by_choice = sum(case.excess(case.chosen) <= TOLERANCE for case in cases)
    return (
        f"The energy times time of `auto` is within {TOLERANCE - 1:.0%} of the best in {measured} of "
        f"{len(cases)} cases, and at worst {max(case.excess('auto') for case in cases):.1f} times that.\n"
        f"What it chose is so in {by_choice}, as measured when that is forced.\n"
    )
