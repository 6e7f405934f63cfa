"""Runs a suite of analytic queries beside stock PostgreSQL and DuckDB, on a server that is set up for them."""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from choice import SETTINGS, TOLERANCE
from compare import Result, answers_agree
from contenders import STOCK, TUNED_STOCK, Contender, Outcome
from limits import parts_of
from loading import measure_loading
from meter import SECONDS, Session, StatementFailed, Usage, open_session
from publish import publish, publish_findings
from queries import Query
from report import figure, write_charts, write_tables
from server import CORES, CopyToPeer, at_once, await_idle_service, psql, restart

NAME_WIDTH = 24
MOST_COMPILE_ROUNDS = 4

# One run of a device plan may time the stock plan.  However short the loop, that run is not to be its median.
DEVICE_RUNS = 5

AUTO, PEER = "auto warm", "DuckDB"


@dataclass(frozen=True)
class Suite:
    name: str  # also of its schema and its folder of results
    queries: Mapping[str, Query]
    load: Callable[[float, CopyToPeer | None], None]
    times_loading: bool = False


@dataclass(frozen=True)
class Mode:
    name: str
    family: str
    settings: str
    limit: float  # in seconds

    def once(self, statement: str, meter: Session) -> Outcome:
        """It has no watts."""
        started = time.perf_counter()
        answer = meter.run(f"{statement};")
        usage = Usage((time.perf_counter() - started) * 1000, 0, 0)
        return Outcome(usage, [answer], was_cut_off="statement timeout" in answer)

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome:
        """A device's first run is not timed.  PostgreSQL's is the only one, unless it is too short for the meter."""
        meter.run(f"{self.settings} SET statement_timeout = {self.limit * 1000:.0f}; SET client_min_messages = error;")
        is_offloaded = query.node in meter.run(f"EXPLAIN {query.sql};")
        if is_offloaded:
            outcome = self.once(query.sql, meter)
            await_idle_service()
        else:
            with meter.watch() as watts:
                outcome = self.once(query.sql, meter)
            outcome = replace(outcome, usage=watts.usage(outcome.usage.milliseconds), was_kept=self.family != STOCK)
        if outcome.was_cut_off or (not is_offloaded and outcome.usage.milliseconds >= SECONDS * 1000):
            return outcome
        usage = meter.loop([query.sql], outcome.usage.milliseconds, fewest=DEVICE_RUNS if is_offloaded else 1)
        if usage.milliseconds > self.limit * 1000:
            return replace(outcome, usage=replace(usage, milliseconds=self.limit * 1000), was_cut_off=True)
        has_parts = is_offloaded and self.name == AUTO and usage.milliseconds < SECONDS * 1000
        return replace(outcome, usage=usage, parts=parts_of(query, meter) if has_parts else None)


@contextmanager
def suited_server(schema: str) -> Iterator[None]:
    megabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    settings = {
        "search_path": f"{schema},public",
        "shared_buffers": f"{min(megabytes // 4, 24 << 10)}MB",
        "effective_cache_size": f"{megabytes // 2}MB",
        "work_mem": "256MB",
        "random_page_cost": 1.1,
        "jit": "off",
        "max_worker_processes": 2 * CORES + 8,
        "max_parallel_workers": 2 * CORES,
        "max_parallel_workers_per_gather": CORES - 1,
        # For loading.
        "maintenance_work_mem": f"{min(megabytes // 32, 4 << 10)}MB",
        "max_parallel_maintenance_workers": CORES // 2,
        "wal_buffers": "256MB",
        "wal_init_zero": "off",
        "full_page_writes": "off",
        "checkpoint_timeout": "1d",
    }
    restart(" ".join(f"-c {name}={value}" for name, value in settings.items()))
    psql(f"""CREATE SCHEMA {schema};
        SELECT 'CREATE EXTENSION pg_prewarm' FROM pg_available_extensions WHERE name = 'pg_prewarm' \\gexec""")
    yield
    psql(f"SET client_min_messages = warning; DROP SCHEMA {schema} CASCADE")
    restart("")


def with_ties_sorted(answer: str) -> str:
    runs = groupby(answer.splitlines(), key=lambda row: row.partition("|")[0])
    return "".join(f"{row}\n" for _, run in runs for row in sorted(run))


def wrong_answers(query: Query, outcomes: Mapping[str, Outcome]) -> list[str]:
    """gpuext must print just what stock does.  Without stock's answer, DuckDB's is taken."""
    answers = {name: outcome.answers[0] for name, outcome in outcomes.items() if not outcome.was_cut_off}
    if query.has_ties:
        answers = {name: with_ties_sorted(answer) for name, answer in answers.items()}
    judge = next((name for name in (TUNED_STOCK, PEER) if name in answers), None)
    if not judge:
        print("  not checked", end="")
        return []
    differing = [
        name
        for name, answer in answers.items()
        if answer != answers[judge] and (PEER not in (name, judge) or not answers_agree(answer, answers[judge], query))
    ]
    print(f"  {PEER} answers otherwise than stock" * (PEER in differing), end="")
    return [
        f"{name} answers {answers[name][:300]!r}, and {judge} {answers[judge][:300]!r}"
        for name in differing
        if name != PEER
    ]


def compare_query(
    name: str, query: Query, contenders: Sequence[Contender], meter: Session, scale: float
) -> tuple[list[Result], list[str]]:
    """Also returns the faults, which do not keep the other queries from being measured."""
    results, faults, outcomes = [], [], {}
    print(f"{name:{NAME_WIDTH}}", end="", flush=True)
    for contender in contenders:
        try:
            outcome = contender.run(name, query, meter, scale)
        except StatementFailed as failure:
            faults.append(f"{contender.name} fails: {failure}")
            print(f"{'failed':>22}", end="")
            continue
        assert outcome
        outcomes[contender.name], usage = outcome, outcome.usage
        result = Result(name, contender.name, scale, 1, outcome.was_kept, usage, outcome.parts, outcome.was_cut_off)
        results.append(result)
        print(f"{figure(usage.milliseconds):>10}{result.marks:2}{figure(usage.joules):>8} J", end="", flush=True)
    faults += wrong_answers(query, outcomes)
    print("".join(f"\n  {fault}" for fault in faults), flush=True)
    return results, [f"{name}: {fault}" for fault in faults]


def summary(results: Sequence[Result]) -> str:
    ours = {result.query: result for result in results if result.contender == AUTO}
    if not ours:
        return ""
    lines = [f"The planner left {sum(r.was_kept for r in ours.values())} of {len(ours)} queries to PostgreSQL."]
    if cut_off := [query for query, result in ours.items() if result.was_cut_off]:
        lines.append(f"{AUTO} was cut off in {', '.join(cut_off)}, so these figures flatter it.")
    others = [result for result in results if result.contender != AUTO and result.query in ours]
    for name in (PEER, TUNED_STOCK):
        own = [result for result in others if result.contender == name]
        if ratios := {r.query: r.usage.milliseconds / ours[r.query].usage.milliseconds for r in own}:
            worst = min(ratios, key=ratios.__getitem__)
            lines.append(
                f"{name} takes {'at least ' * any(r.was_cut_off for r in own)}"
                f"{figure(statistics.geometric_mean(ratios.values()))} times as long as a geometric mean, "
                f"and {figure(ratios[worst])} times in the worst query, {worst}."
            )

    if split := [result for result in ours.values() if result.parts]:
        planning = sum(result.parts.planning_ms for result in split if result.parts)
        total = sum(result.usage.milliseconds for result in split)
        lines.append(f"Planning takes {figure(planning)} of the {figure(total)} ms of {len(split)} offloaded queries.")

    # What was cut off is not the best, and may have no watts.
    if rivals := [result for result in others if result.contender != PEER]:
        finished = [result for result in rivals if not result.was_cut_off]
        missed = [
            query
            for query, result in ours.items()
            if result.was_cut_off
            or any(r.query == query and result.usage.product > r.usage.product * TOLERANCE for r in finished)
        ]
        lines.append(
            f"Its energy times time is within {TOLERANCE - 1:.0%} of the best of "
            f"{', '.join(dict.fromkeys(r.contender for r in rivals))} in {len(ours) - len(missed)} of {len(ours)}"
            + (f", and not in {', '.join(missed)}." if missed else ".")
        )
    return "\n" + "".join(f"{line}\n" for line in lines)


def compile_kernels(queries: Sequence[Query]) -> None:
    """A query may ask for a further kernel once it has its first.  They run at once, so their times say nothing."""
    started = time.monotonic()
    for _ in range(MOST_COMPILE_ROUNDS):
        at_once(psql, [f"{SETTINGS['auto']} SET gpuext.feedback = off; {query.sql} \\g /dev/null" for query in queries])
        if not await_idle_service():
            break
    print(f"compiled the kernels in {time.monotonic() - started:.0f} s", flush=True)


def write_plan(name: str, query: Query, meter: Session, settings: str, folder: Path) -> None:
    (folder / f"{name}.plan").write_text(meter.run(f"{settings} EXPLAIN ANALYZE {query.sql};"))


def chosen(names: Iterable[str], options: argparse.Namespace) -> list[str]:
    return [name for name in names if re.search(options.only, name) or re.search(options.only, "limits")]


def compare_suite(suite: Suite, options: argparse.Namespace, device: str) -> list[str]:
    """Returns the faults."""
    queries, names = suite.queries, chosen(suite.queries, options)
    auto = SETTINGS["auto"] if device == "cuda" else "SET gpuext.mode = auto;"
    modes = [Mode(TUNED_STOCK, STOCK, SETTINGS[STOCK], options.limit), Mode(AUTO, device, auto, options.limit)]
    modes += [Mode(f"{name} always", name, SETTINGS[name], options.limit) for name in dict.fromkeys([device, "cpu"])]
    contenders: list[Contender] = [mode for mode in modes if re.search(options.setups, mode.name)]
    copy_to_peer = None
    if find_spec("duckdb") and re.search(options.setups, PEER):
        from peer_duckdb import DuckDB

        contenders.append(peer := DuckDB())
        copy_to_peer = peer.copy
    if not (names and contenders):
        return []

    results: list[Result] = []
    faults: list[str] = []
    folder = options.out / suite.name
    with suited_server(suite.name):
        suite.load(options.scale, copy_to_peer)
        if device == "cuda":
            compile_kernels([queries[name] for name in names])
        print(f"\n{'ms, J':{NAME_WIDTH}}" + "".join(f"{contender.name:>22}" for contender in contenders))
        with open_session() as meter:
            for name in names:
                more, found = compare_query(name, queries[name], contenders, meter, options.scale)
                results += more
                faults += found
                text = write_tables(results, options.scale, AUTO, device, folder, summary(results))
                if any(result.parts for result in more):
                    write_plan(name, queries[name], meter, auto, folder)
        print(f"\n{text}")
        write_charts(results, options.scale, folder)
        if options.docs and not faults and len(names) == len(queries):
            publish(suite.name, results, AUTO, device, summary(results), folder)
        if suite.times_loading and re.search(options.only, "loading"):
            rivals = {
                rival: {r.query: r.usage.milliseconds for r in results if r.contender == rival}
                for rival in (TUNED_STOCK, PEER)
                if any(r.contender == rival for r in results)
            }
            tables = {table for name in names for table in queries[name].tables}
            findings = measure_loading({name: queries[name].sql for name in names}, tables, rivals, device)
            publish_findings("loading", findings, options, device)
    return faults
