"""What the peers share.  Each has a module of its own, since its package may be missing."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import count

from contenders import Outcome
from meter import SECONDS, Session
from queries import RUNS
from tables import define_table

Rows = Iterable[tuple[object, ...]]


@lru_cache(maxsize=2 * RUNS)
def read_strings(name: str, scale: float) -> tuple[list[int], list[str]]:
    """The ids and the strings."""
    source = define_table(name, scale).source
    cells = subprocess.run(source, shell=True, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.split()
    return list(map(int, cells[::2])), cells[1::2]


def repeat(work: Callable[[int], Rows], meter: Session) -> Outcome:
    """For as long as power takes to measure, and at least once."""
    times, answers = [], []
    with meter.watch() as watts:
        for run in count():
            started = time.perf_counter()
            answers.append(work(run % RUNS))
            times.append(time.perf_counter() - started)
            if sum(times) >= SECONDS:
                break
    lines = [
        "".join("|".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
        for rows in answers[:RUNS]
    ]
    return Outcome(watts.usage(statistics.median(times) * 1000), lines)
