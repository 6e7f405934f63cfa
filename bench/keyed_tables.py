"""Loads tables from CSV files with a header, and gives them their keys and indexes."""

import re
import subprocess
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from server import CORES, PSQL, CopyToPeer, at_once, psql, read_into_buffers

# The connections that copy a table take turns at so many bytes, which keeps its rows about in order.
BLOCK = 1 << 20
BYTES_PER_CONNECTION = 256 << 20


@dataclass(frozen=True)
class Definition:
    columns: str
    key: str
    indexes: tuple[str, ...] = ()


def copy_table(path: Path, table: Definition) -> None:
    name, turn = path.stem, threading.Lock()
    not_null = ", ".join(f"ALTER {column} SET NOT NULL" for column in re.findall(r"\w+", table.key))
    psql(f"CREATE TABLE {name} ({table.columns}); ALTER TABLE {name} {not_null}")

    def next_lines() -> bytes:
        with turn:
            return file.read(BLOCK) + file.readline()

    def copy_some(_connection: int) -> None:
        with subprocess.Popen([*PSQL, "-c", f"COPY {name} FROM STDIN (FORMAT csv)"], stdin=subprocess.PIPE) as process:
            assert process.stdin
            process.stdin.writelines(iter(next_lines, b""))
        if process.returncode:
            raise SystemExit(f"could not copy {name}")

    with path.open("rb") as file:
        file.readline()
        at_once(copy_some, range(min(path.stat().st_size // BYTES_PER_CONNECTION + 1, max(CORES * 3 // 4, 2))))


def finish_table(name: str, table: Definition) -> None:
    """No older transaction may be open, or VACUUM leaves the visibility map empty."""
    read_into_buffers(name)
    unique = f"CREATE UNIQUE INDEX {name}_pkey ON {name} ({table.key})"
    at_once(psql, [unique, *(f"CREATE INDEX ON {name} ({columns})" for columns in table.indexes)])
    psql(f"ALTER TABLE {name} ADD PRIMARY KEY USING INDEX {name}_pkey; VACUUM ANALYZE {name}")


def load_files(tables: Mapping[str, Definition], folder: Path, scale: float, copy_to_peer: CopyToPeer | None) -> None:
    started = time.monotonic()

    def note(step: str) -> None:
        print(f"{step} after {time.monotonic() - started:.0f} s", flush=True)

    def load_peer() -> None:
        for name, table in tables.items():
            if copy_to_peer:
                copy_to_peer(name, table.columns, f"'{folder}/{name}.csv' (HEADER)", scale)

    with ThreadPoolExecutor(1) as beside:
        peer = beside.submit(load_peer)
        at_once(lambda name: copy_table(folder / f"{name}.csv", tables[name]), tables)
        peer.result()
    note("copied")
    at_once(lambda name: finish_table(name, tables[name]), tables)
    note("indexed and vacuumed")
    at_once(psql, [f"SELECT gpuext_prewarm('{name}')" for name in tables])
    note("cached")
