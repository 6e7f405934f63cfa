"""Searches of words among many users, and while it is written."""

import os
import sys

from pgbench import Outcome, Pgbench
from queries import QUERIES, RUNS
from server import psql, timed
from tables import make_missing_tables

SECONDS = int(os.environ.get("BENCH_SECONDS", "10"))
CLIENTS = 64
UPDATES = 30_000
UPDATES_A_SECOND = 100
SEARCHES_A_SECOND = 20


def searches() -> list[str]:
    return QUERIES["fuzzy_top10"].statements(RUNS)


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


def time_users(_device: str, scale: float) -> str:
    make_missing_tables(["words", "dictionary"], scale)
    statements = searches()
    (dedupe,) = QUERIES["fuzzy_dedupe"].statements(1)
    psql(f"SELECT gpuext_prewarm('words'); {dedupe}")
    many = search(statements, CLIENTS)
    joiner = Pgbench([dedupe], 1, f"-T{SECONDS}")
    beside = search(statements, 1)
    return f"{CLIENTS} clients: {many}.\nOne client: {beside}.\nThe join beside it: {joiner.finish()}.\n"


def prepare_updates(scale: float) -> str:
    make_missing_tables(["words"], scale)
    psql(
        "SET client_min_messages = warning; SET maintenance_work_mem = '1GB';"
        "CREATE INDEX IF NOT EXISTS by_id ON words (id)"
    )
    rows = psql("SELECT max(id) FROM words").strip()
    return f"\\set id random(1, {rows})\nUPDATE words SET word = reverse(word) WHERE id = :id;"


def time_live(_device: str, scale: float) -> str:
    """Nothing is prewarmed or vacuumed."""
    update = prepare_updates(scale)
    statements = searches()
    psql("SELECT gpuext_evict('words')")
    timed("", statements[:2])
    Pgbench([update], 4, f"-t{int(UPDATES * scale) // 4}").finish()
    first = timed("", statements[:2])[1]

    writer = Pgbench([update], 1, f"-T{SECONDS + 1}", f"-R{UPDATES_A_SECOND}")
    later = search(statements, 1, 1000 // SEARCHES_A_SECOND)
    both = psql(
        f"BEGIN ISOLATION LEVEL REPEATABLE READ; {statements[1]}; SET gpuext.mode = off; {statements[1]}"
    ).split()
    if both[:10] != both[10:]:
        sys.exit(f"live: {both[:10]} where stock PostgreSQL has {both[10:]}")
    writer.finish()
    return f"The next search takes {first[0]:.1f} ms, and the one after {first[1]:.2f}.\nLater ones: {later}.\n"
