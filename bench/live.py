"""Searches of words among many users, and while it is written; and what writers and short reads pay."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fuzzy import DEDUPE, make_dictionary
from queries import QUERIES, make_missing_tables
from server import CORES, psql, restart, timed

SECONDS = int(os.environ.get("BENCH_SECONDS", "10"))
CLIENTS = 64
UPDATES = 30_000
UPDATES_A_SECOND = 100
SEARCHES_A_SECOND = 20
WRITER_ROUNDS = 8
WRITER_SECONDS = 2
SELECT_ROUNDS = 60

TOP10 = QUERIES["fuzzy_top10"]


@dataclass(frozen=True)
class Outcome:
    rate: float
    latencies: list[float]  # ms, ascending

    def __str__(self) -> str:
        median, high = (self.latencies[int(share * len(self.latencies))] for share in (0.5, 0.99))
        most = self.latencies[-1]
        return f"{self.rate:,.0f} a second; median {median:.2f} ms, 99th percentile {high:.2f}, most {most:.2f}"


class Pgbench:
    """Starts at once.  Each transaction is one of the scripts."""

    def __init__(self, scripts: list[str], clients: int, *options: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        command = ["pgbench", "-n", f"-c{clients}", f"-j{min(clients, max(CORES // 4, 1))}", "--log"]
        for number, script in enumerate(scripts):
            Path(self.folder.name, f"{number}.sql").write_text(script)
            command.append(f"-f{number}.sql")
        command += options
        self.process = subprocess.Popen(command, cwd=self.folder.name, stdout=subprocess.PIPE, encoding="utf-8")

    def finish(self) -> Outcome:
        output = self.process.communicate()[0]
        if self.process.returncode != 0:
            sys.exit(f"pgbench failed:\n{output}")
        with self.folder as folder:
            lines = [line for log in Path(folder).glob("pgbench_log*") for line in log.read_text().splitlines()]
        return Outcome(
            float(re.findall(r"tps = ([\d.]+)", output)[0]), sorted(int(line.split()[2]) / 1000 for line in lines)
        )


def searches() -> list[str]:
    return [TOP10.sql.format(argument=term) for term in TOP10.arguments()]


def count_scans() -> int:
    return int(psql("SELECT sum(scans) FROM gpuext_stat"))


def search(statements: list[str], clients: int, pause_ms: int = 0) -> Outcome:
    """Fails unless the device ran every search."""
    before = count_scans()
    scripts = [f"{statement};\n\\sleep {pause_ms} ms" if pause_ms else statement for statement in statements]
    outcome = Pgbench(scripts, clients, f"-T{SECONDS}").finish()
    if count_scans() - before < len(outcome.latencies):
        sys.exit("some searches were not offloaded")
    return Outcome(outcome.rate, [latency - pause_ms for latency in outcome.latencies])


def time_users(device: str, scale: float) -> None:
    make_missing_tables(["words"], scale)
    make_dictionary(scale)
    statements = searches()
    dedupe = DEDUPE.format("dictionary", "dictionary", "entry")
    psql(f"SELECT gpuext_prewarm('words'); {dedupe}")
    print(f"\nusers: {CLIENTS} clients search on {device}: {search(statements, CLIENTS)}", flush=True)
    joiner = Pgbench([dedupe], 1, f"-T{SECONDS}")
    print(f"users: one client searches beside fuzzy_dedupe: {search(statements, 1)}")
    print(f"users: that runs at {joiner.finish()}", flush=True)


def prepare_updates(scale: float) -> str:
    make_missing_tables(["words"], scale)
    psql(
        "SET client_min_messages = warning; SET maintenance_work_mem = '1GB';"
        "CREATE INDEX IF NOT EXISTS by_id ON words (id)"
    )
    rows = psql("SELECT max(id) FROM words").strip()
    return f"\\set id random(1, {rows})\nUPDATE words SET word = reverse(word) WHERE id = :id;"


def time_live(device: str, scale: float) -> None:
    """Nothing is prewarmed or vacuumed."""
    update = prepare_updates(scale)
    statements = searches()
    psql("SELECT gpuext_evict('words')")
    timed("", statements[:2])
    Pgbench([update], 4, f"-t{int(UPDATES * scale) // 4}").finish()
    first = timed("", statements[:2])[1]
    print(f"\nlive: right after the updates, {device} takes {first[0]:.1f} ms, and then {first[1]:.2f}")

    writer = Pgbench([update], 1, f"-T{SECONDS + 1}", f"-R{UPDATES_A_SECOND}")
    print(f"live: as {UPDATES_A_SECOND} more come each second: {search(statements, 1, 1000 // SEARCHES_A_SECOND)}")
    both = psql(
        f"BEGIN ISOLATION LEVEL REPEATABLE READ; {statements[1]}; SET gpuext.mode = off; {statements[1]}"
    ).split()
    if both[:10] != both[10:]:
        sys.exit(f"live: {both[:10]} where stock PostgreSQL has {both[10:]}")
    writer.finish()


def start_writer(update: str, core: int) -> Pgbench:
    """It shares a core with its backend, as waking another core takes a time that varies widely."""
    writer = Pgbench([update], 1, f"-T{WRITER_SECONDS}", f"application_name=writer{core}")
    while (
        not (
            backend := psql(
                f"SELECT pid FROM pg_stat_activity WHERE application_name = 'writer{core}' AND query ^@ 'UPDATE'"
            ).strip()
        )
        and writer.process.poll() is None
    ):
        continue
    for process in (writer.process.pid, int(backend)):
        os.sched_setaffinity(process, {core})
    return writer


def print_ratios(label: str, rounds: int, rate: Callable[[str], float]) -> None:
    """A server with gpuext and one without take turns, and each round gives a ratio."""
    ratios = []
    for number in range(rounds):
        rates = {}
        for library in ("", "gpuext")[:: -1 if number % 2 else 1]:
            restart(f"-c shared_preload_libraries={library}")
            rates[library] = rate(library)
        ratios.append(rates["gpuext"] / rates[""])
    low, middle, high = statistics.quantiles(ratios)
    print(f"\n{label}: with gpuext, {middle:.3f} of the rate without (quartiles {low:.3f}, {high:.3f})")
    print(f"{label}: in the last round {rates['gpuext']:,.0f} and {rates['']:,.0f} a second", flush=True)


def time_writers(_device: str, scale: float) -> None:
    """On the server with gpuext, the background keeps words cached meanwhile."""
    update = prepare_updates(scale)
    statement = searches()[0]
    cores = sorted(os.sched_getaffinity(0))[-max(CORES // 4, 1) :]

    def rate(library: str) -> float:
        psql(f"SELECT gpuext_prewarm('words'); {statement}" if library else "SELECT count(*) FROM words")
        return sum(writer.finish().rate for writer in [start_writer(update, core) for core in cores])

    print_ratios("writers", WRITER_ROUNDS, rate)
    restart("-c shared_preload_libraries=gpuext")


def select_rate(_library: str) -> float:
    psql("SELECT count(*) FROM pgbench_accounts WHERE abalance = 0")
    output = subprocess.run(["pgbench", "-nS", "-T1"], check=True, capture_output=True, encoding="utf-8").stdout
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


def time_selects(_device: str, _scale: float) -> None:
    """On one core, no time goes to waking another."""
    subprocess.run(["pgbench", "-iq"], check=True, capture_output=True)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    print_ratios("selects", SELECT_ROUNDS, select_rate)
    os.sched_setaffinity(0, cores)
    restart("-c shared_preload_libraries=gpuext")
