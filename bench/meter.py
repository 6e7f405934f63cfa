"""Loops a statement for seconds, and measures its time and the machine's power.

The GPU's energy comes from its counter.  The rest is estimated: the idle watts that the planner uses, and
its watts a core for the processor time that the kernel has counted.
"""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from server import PSQL

SECONDS = float(os.environ.get("BENCH_LOOP_SECONDS", "2"))
BATCH_MS = 20
LONGEST_BATCH = 200
LONGEST_TICK = 0.3
END = "-- end --"


@dataclass(frozen=True)
class Usage:
    milliseconds: float  # the median
    gpu_watts: float  # measured; 0 without a GPU
    host_watts: float  # estimated

    @property
    def joules(self) -> float:
        return (self.gpu_watts + self.host_watts) * self.milliseconds / 1000

    @property
    def product(self) -> float:
        return self.joules * self.milliseconds


@dataclass
class Watts:
    gpu: float = 0
    host: float = 0

    def usage(self, milliseconds: float) -> Usage:
        return Usage(milliseconds, self.gpu, self.host)


class StatementFailed(SystemExit):
    """The session can go on."""


class Session:
    """One psql that stays, so that no run pays for connecting."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.commands, self.output = process.stdin, process.stdout

    def run(self, script: str) -> str:
        print(f"{script}\n\\echo {END}", file=self.commands, flush=True)
        lines: list[str] = []
        while (line := self.output.readline()) != f"{END}\n":
            if not line:
                raise SystemExit(f"psql has gone: {''.join(lines)}")
            lines.append(line)
        text = "".join(lines)
        if "WARNING:" in text or ("ERROR:" in text and "statement timeout" not in text):
            raise StatementFailed(text)
        return text

    def times(self, statements: Sequence[str]) -> list[float]:
        """In milliseconds.  A statement that timed out takes for ever."""
        script = "".join(f"{statement};\n" for statement in statements)
        text = self.run(f"\\o /dev/null\n\\timing on\n{script}\\timing off\n\\o")
        found = re.findall(r"^Time: ([\d.]+) ms", text, flags=re.MULTILINE)
        return [float("inf") if "ERROR:" in text else float(time) for time in found]

    def rate(self, name: str) -> float:
        return float(self.run(f"SELECT value FROM gpuext_rates WHERE name = '{name}';"))

    def gpu_joules(self) -> tuple[float, float]:
        """The counter just after it has moved, and when that was."""
        query = "SELECT measured_joules FROM gpuext_meter('cuda:0');"
        started = time.monotonic()
        first = value = self.run(query).strip()
        while value and value == first and time.monotonic() < started + LONGEST_TICK:
            value = self.run(query).strip()
        return float(value or 0), time.monotonic()

    def idle_gpu_watts(self) -> float:
        before, started = self.gpu_joules()
        time.sleep(SECONDS)
        after, ended = self.gpu_joules()
        return (after - before) / (ended - started)

    @contextmanager
    def watch(self) -> Iterator[Watts]:
        """They are known afterwards.  The GPU is taken to be idle while its counter is awaited."""
        watts = Watts()
        before, started = self.gpu_joules()
        busy = busy_seconds()
        yield watts
        seconds = time.monotonic() - started
        cores = (busy_seconds() - busy) / seconds
        after, ended = self.gpu_joules()
        waiting = (ended - started - seconds) * self.rate("watts.gpu_idle") if after else 0
        watts.gpu = (after - before - waiting) / seconds
        watts.host = self.rate("watts.idle") + cores * self.rate("watts.core")

    def loop(self, statements: Sequence[str], about_ms: float, length: float = SECONDS, fewest: int = 1) -> Usage:
        """The statements take turns."""
        batch = batch_size(about_ms)
        turns = cycle(statements)
        times: list[float] = []
        with self.watch() as watts:
            until = time.monotonic() + length
            while len(times) < fewest or time.monotonic() < until:
                times += self.times(list(islice(turns, batch)))
        return watts.usage(statistics.median(times))


def batch_size(milliseconds: float) -> int:
    return min(int(BATCH_MS / milliseconds) + 1, LONGEST_BATCH)


def busy_seconds() -> float:
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def open_session() -> Iterator[Session]:
    command, pipe = [*PSQL, "-vON_ERROR_STOP=0"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, encoding="utf-8") as process:
        yield Session(process)
