"""Times random queries on random indexed schemas under auto, beside stock PostgreSQL.  t/regret makes both."""

import argparse
import math
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from generator import Case, make_cases
from meter import Session, StatementFailed, open_session
from publish import publish_findings
from schemas import make_schema
from server import CORES, psql

MOST_ROWS = 200_000
QUERIES_PER_SCHEMA = 100
FACTORS = (1.2, 2)
SLACK_MS = 1
ROUNDS = 2
SUSPECT_ROUNDS = 7
SHOWN = 10

# A query that takes stock longer is left out.
STOCK_LIMIT_MS = 500
STOCK = f"SET gpuext.mode = off; SET statement_timeout = {STOCK_LIMIT_MS};"
AUTO = f"SET gpuext.mode = auto; SET statement_timeout = {STOCK_LIMIT_MS * 4};"


@dataclass(frozen=True)
class Timing:
    case: Case
    stock: float  # the median, in milliseconds
    auto: float
    slowest: float  # of auto's warm runs; a slow plan may be avoided in later ones
    is_offloaded: bool

    def exceeds(self, factor: float) -> bool:
        return self.auto > self.stock * factor + SLACK_MS

    def ever_exceeds(self, factor: float) -> bool:
        return self.slowest > self.stock * factor + SLACK_MS

    @property
    def ratio(self) -> float:
        return (self.auto - SLACK_MS) / self.stock

    def __str__(self) -> str:
        where = "offloaded" if self.is_offloaded else "not offloaded"
        times = f"{self.auto:.2f} ms, at most {self.slowest:.2f}, for stock's {self.stock:.2f}"
        return f"{self.case.kind}, {where}: {times}\n  {self.case.sql}"


def time_case(session: Session, case: Case) -> Timing | None:
    """The first runs give the answers, and are not timed.  A query that seems slow gets more runs."""
    expected = session.run(f"{STOCK} {case.sql};")
    if "statement timeout" in expected:
        return None
    is_offloaded = "Gpu" in session.run(f"{AUTO} EXPLAIN {case.sql};")
    answer = session.run(f"{case.sql};")
    if "statement timeout" not in answer and sorted(answer.splitlines()) != sorted(expected.splitlines()):
        raise StatementFailed(f"auto answers {answer[:300]!r} for {expected[:300]!r}")
    stock: list[float] = []
    auto: list[float] = []
    while True:
        for settings, times in ((STOCK, stock), (AUTO, auto)):
            session.run(settings)
            times += session.times([case.sql])
        timing = Timing(case, statistics.median_low(stock), statistics.median_low(auto), max(auto), is_offloaded)
        if len(auto) >= (SUSPECT_ROUNDS if timing.exceeds(FACTORS[0]) and timing.auto < math.inf else ROUNDS):
            return timing if timing.stock < math.inf else None


def report(timings: list[Timing], count: int) -> str:
    """Prints the worst, and returns the findings."""
    slow = [timing for timing in timings if timing.exceeds(FACTORS[0])]
    for timing in sorted(slow, key=lambda timing: -timing.ratio)[:SHOWN]:
        print(timing)
    offloaded = sum(timing.is_offloaded for timing in timings)
    stock, auto = sum(timing.stock for timing in timings), sum(timing.auto for timing in timings)
    text = f"Of {count:,} queries, {len(timings):,} are timed and {offloaded:,} offloaded. "
    text += f"They take {auto:,.0f} ms in all, for PostgreSQL's {stock:,.0f}.\n"
    for factor in FACTORS:
        by_median = sum(timing.exceeds(factor) for timing in timings)
        once = sum(timing.ever_exceeds(factor) for timing in timings)
        text += (
            f"Over {factor} times its time plus {SLACK_MS} ms: {by_median} by their median, and {once} in some run.\n"
        )
    return text


def time_regret(options: argparse.Namespace, device: str) -> list[str]:
    """Returns the faults.  Only the best of the devices that --setups names is used."""
    named = [name for name in (device, "cpu") if re.search(options.setups, f"{name} warm")]
    if not re.search(options.only, "regret") or not named:
        return []
    rows = int(MOST_ROWS * options.scale)
    seeds = range(options.seed, options.seed + math.ceil(options.queries / QUERIES_PER_SCHEMA))
    schemas = {seed: make_schema(seed, rows) for seed in seeds}
    cases = [case for seed in seeds for case in make_cases(schemas[seed], seed, QUERIES_PER_SCHEMA)][: options.queries]
    use_device = f"SET gpuext.device = {named[0]};"
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(psql, [schema.script for schema in schemas.values()]))
        list(pool.map(psql, [use_device + schema.warming for schema in schemas.values()]))
    print(f"\nregret: 'python3 t/regret/generator.py N {rows} 0' prints the schema regret_N", flush=True)

    timings, faults = [], []
    with open_session() as session:
        session.run(f"{use_device} SET client_min_messages = error;")
        for case in cases:
            try:
                timing = time_case(session, case)
            except StatementFailed as failure:
                faults.append(f"regret: {case.sql}\n  {failure}")
                continue
            timings += [timing] if timing else []
            if timing and (timing.ever_exceeds if timing.is_offloaded else timing.exceeds)(FACTORS[-1]):
                print(timing, flush=True)
    psql(f"SET client_min_messages = warning; DROP SCHEMA {', '.join(s.name for s in schemas.values())} CASCADE")
    publish_findings("regret", report(timings, len(cases)), options, named[0])
    return faults
