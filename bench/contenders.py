"""Whatever runs the benchmark's queries: here PostgreSQL in its setups, with gpuext and without."""

import statistics
from dataclasses import dataclass, replace
from typing import Protocol

from limits import Parts, parts_of
from meter import SECONDS, Session, Usage
from queries import RUNS, SLOW_RUNS, Query
from server import CORES, psql, timed
from tables import for_tables

STOCK = "stock"
TUNED_STOCK = f"{STOCK} tuned"
ALL_WORKERS = f"SET max_parallel_workers = {CORES - 1}; SET max_parallel_workers_per_gather = {CORES - 1};"
TUNED = f"""SET gpuext.mode = off; {ALL_WORKERS} SET work_mem = '1GB'; SET jit = off;
    SET min_parallel_table_scan_size = 0;"""


@dataclass(frozen=True)
class Outcome:
    usage: Usage
    answers: list[str]  # of the first runs, as psql prints them
    was_kept: bool = False  # the planner left it to PostgreSQL, though it had a device
    parts: Parts | None = None  # of a warm run on the machine's best device
    was_cut_off: bool = False  # by the time limit, so that it has no answer


class Contender(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str:
        """The key of its slices."""

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        """None if it cannot."""


@dataclass(frozen=True)
class Setup:
    name: str
    settings: str
    device: str = ""
    is_cold: bool = False
    compiles: bool = True
    has_parts: bool = False

    @property
    def family(self) -> str:
        return self.device or STOCK

    def set_index(self, query: Query) -> None:
        """Only stock PostgreSQL gets one."""
        script = "SET client_min_messages = warning; SET maintenance_work_mem = '1GB';"
        if query.stock_index and not self.device:
            psql(f"{script} CREATE INDEX IF NOT EXISTS for_stock ON {query.stock_index}")
        else:
            psql(f"{script} DROP INDEX IF EXISTS for_stock")

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        if not self.compiles and query.node != "GpuAgg":
            return None
        is_warm = bool(self.device) and not self.is_cold
        runs = RUNS if is_warm else SLOW_RUNS if self.device else query.stock_runs
        statements, preparing = query.statements(runs), query.preparing(runs)
        before_each = for_tables("gpuext_evict", query.tables) if self.is_cold else ""
        self.set_index(query)
        script = f"{self.settings}\n{before_each}{preparing}"
        if is_warm:
            psql(f"{self.settings}\n{ALL_WORKERS}\n{for_tables('gpuext_prewarm', query.tables)}")
        if is_warm and self.compiles:
            script += f"SET gpuext.compile = wait; {statements[0]} \\g /dev/null\nRESET gpuext.compile;\n"
        with meter.watch() as watts:
            plan, times, answers = timed(script, statements, before_each)
        usage = watts.usage(statistics.median(times))

        # Starting a session would outweigh such short runs.
        loops = sum(times) < SECONDS * 1000 and not self.is_cold
        if loops or self.has_parts:
            meter.run(f"DISCARD ALL; {self.settings}\n{preparing}")
        if loops:
            usage = replace(meter.loop(statements, usage.milliseconds), milliseconds=usage.milliseconds)
        parts = parts_of(query, meter) if self.has_parts else None
        return Outcome(usage, answers, was_kept=bool(self.device) and query.node not in plan, parts=parts)


def setups(device: str) -> list[Setup]:
    """The cold ones evict the tables, and so come before all the warm ones."""
    names = dict.fromkeys([device, "cpu"])
    result = [Setup(STOCK, "SET gpuext.mode = off;"), Setup(TUNED_STOCK, TUNED)]
    result += [Setup(f"{name} cold", f"SET gpuext.device = {name};", name, is_cold=True) for name in names]
    for name in names:
        result.append(Setup(f"{name} warm", f"SET gpuext.device = {name};", name, has_parts=name == device))
        if name == "cuda":
            settings = "SET gpuext.device = cuda; SET gpuext.compile = off;"
            result.append(Setup("cuda no jit", settings, name, compiles=False))
    return result
