"""Talks to the benchmark's server, and makes tables on it."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

PSQL = ["psql", "-XqAt", "-vON_ERROR_STOP=1"]
CORES = len(os.sched_getaffinity(0))
FEWEST_THREADS = 8
EVICT = "SELECT gpuext_evict(relation) FROM gpuext_cache GROUP BY relation"

# The service is idle if it takes less than this share of a core for so long.
IDLE_SHARE = 0.5
IDLE_SECONDS = 0.05

Item = TypeVar("Item")

# Takes a table's name, its columns, what follows COPY's FROM, and the scale.
CopyToPeer = Callable[[str, str, str, float], None]


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    source: str  # a command that prints the rows
    is_cacheable: bool = True


def psql(script: str, port: int = 5432) -> str:
    command = [*PSQL, f"-p{port}"]
    return subprocess.run(command, input=script, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout


def timed(setup: str, statements: Sequence[str], before_each: str = "") -> tuple[str, list[float], list[str]]:
    """The first statement's plan, and each one's milliseconds and rows."""
    script = f"{setup}\nEXPLAIN {statements[0]};\n\\echo Time: 0 ms\n"
    script += "".join(f"{before_each}\\timing on\n{statement};\n\\timing off\n" for statement in statements)
    plan, _, *parts = re.split(r"^Time: ([\d.]+) ms.*\n", psql(script), flags=re.MULTILINE)
    return plan, list(map(float, parts[1::2])), parts[:-1:2]


def at_once(work: Callable[[Item], object], items: Iterable[Item]) -> None:
    with ThreadPoolExecutor(max(CORES, FEWEST_THREADS)) as pool:
        list(pool.map(work, items))


def service_pid() -> int:
    return int(psql("SELECT max(service_pid) FROM gpuext_devices"))


def await_idle_service() -> bool:
    """It compiles kernels in the background.  False if it was idle already."""
    status = Path(f"/proc/{service_pid()}/stat")

    def seconds_used() -> float:
        return sum(map(int, status.read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    was_busy = False
    while True:
        before = seconds_used()
        time.sleep(IDLE_SECONDS)
        if seconds_used() - before < IDLE_SECONDS * IDLE_SHARE:
            return was_busy
        was_busy = True


def read_into_buffers(name: str) -> None:
    """A scan of a large table would pass them by, and write each page that it marks."""
    if not psql("SELECT 1 FROM pg_extension WHERE extname = 'pg_prewarm'"):
        return
    blocks = int(psql(f"SELECT pg_relation_size('{name}') / current_setting('block_size')::int"))
    step = max(blocks // CORES, 1 << 14)
    ranges = [(first, min(first + step, blocks) - 1) for first in range(0, blocks, step)]
    at_once(psql, [f"SELECT pg_prewarm('{name}', 'buffer', 'main', {first}, {last})" for first, last in ranges])


def generator(*arguments: object) -> str:
    return shlex.join([os.environ["GENERATE"], *map(str, arguments)])


def make_table(table: Table, quiet: bool, prewarm: bool) -> None:
    create = f"CREATE {'' if table.is_cacheable else 'UNLOGGED'} TABLE {table.name} ({table.columns});"
    quoted = table.source.replace("'", "''")
    rows = int(
        psql(f"BEGIN; {create}\n\\copy {table.name} FROM PROGRAM '{quoted}' (FREEZE)\n\\echo :ROW_COUNT\nCOMMIT")
    )
    psql(f"VACUUM ANALYZE {table.name}")
    if prewarm:
        psql(f"SELECT gpuext_prewarm('{table.name}')")
    if not quiet:
        print(f"made {table.name}: {rows:,} rows", flush=True)


def make_tables(tables: Iterable[Table], quiet: bool = False, prewarm: bool = False) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda table: make_table(table, quiet, prewarm), tables))
    psql("CHECKPOINT")


def set_limit(setting: str, value: str) -> None:
    """Changes a limit and empties the cache, so that what is loaded next is placed under that limit."""
    if psql(f"SHOW {setting}").strip() == value:
        return
    loaded = psql("SELECT pg_conf_load_time()")
    psql(f"ALTER SYSTEM SET {setting} = '{value}'; SELECT pg_reload_conf()")
    while psql("SELECT pg_conf_load_time()") == loaded:
        time.sleep(0.05)
    psql(EVICT)


def as_server_user(*command: str) -> None:
    subprocess.run(["bash", "-c", 'as_server_user "$@"', "bash", *command], check=True)


def restart(options: str, name: str = "data") -> None:
    as_server_user("pg_ctl", "restart", "--silent", "-D", name, "-l", "server.log", "-o", options)
