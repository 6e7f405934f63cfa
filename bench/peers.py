"""What the peers share.  Each has a module of its own, since its package may be missing."""

import statistics
import time
from collections.abc import Callable, Iterable
from itertools import count

from contenders import Outcome
from meter import SECONDS, Session
from queries import RUNS

Rows = Iterable[tuple[object, ...]]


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
