"""Talks to the benchmark's server, and makes tables on it."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

PSQL = ["psql", "-XqAt", "-vON_ERROR_STOP=1"]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    source: str  # a command that prints the rows
    is_cacheable: bool = True


def psql(script: str) -> str:
    return subprocess.run(PSQL, input=script, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout


def timed(setup: str, statements: Sequence[str], before_each: str = "") -> tuple[str, list[float], list[str]]:
    """The first statement's plan, and each one's milliseconds and rows."""
    script = f"{setup}\nEXPLAIN {statements[0]};\n\\echo Time: 0 ms\n"
    script += "".join(f"{before_each}\\timing on\n{statement};\n\\timing off\n" for statement in statements)
    plan, _, *parts = re.split(r"^Time: ([\d.]+) ms.*\n", psql(script), flags=re.MULTILINE)
    return plan, list(map(float, parts[1::2])), parts[:-1:2]


def generator(*arguments: object) -> str:
    return shlex.join([os.environ["GENERATE"], *map(str, arguments)])


def make_table(table: Table, quiet: bool, prewarm: bool) -> None:
    quoted = table.source.replace("'", "''")
    # Otherwise it stays as a load leaves it, with no block all-visible, and is read once to set its hint bits.
    options, then = ("(FREEZE)", "VACUUM ANALYZE") if table.is_cacheable else ("", "ANALYZE")
    rows = psql(f"""
        SET gpuext.mode = off;
        BEGIN;
        CREATE TABLE {table.name} ({table.columns});
        \\copy {table.name} FROM PROGRAM '{quoted}' {options}
        \\echo :ROW_COUNT
        COMMIT;
        {then} {table.name};
        SELECT count(*) FROM {table.name} \\g /dev/null""")
    if prewarm:
        psql(f"SELECT gpuext_prewarm('{table.name}')")
    if not quiet:
        print(f"made {table.name}: {int(rows):,} rows", flush=True)


def make_tables(tables: Iterable[Table], quiet: bool = False, prewarm: bool = False) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda table: make_table(table, quiet, prewarm), tables))
    psql("CHECKPOINT")
