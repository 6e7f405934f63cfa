"""Fuzzy joins: further checks of the benchmark's two, a self-join as it grows, and rates by the length of the terms."""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from queries import BATCH, DEDUPE, QUERIES, SLOW_RUNS, TERM_TABLES
from server import EVICT, Table, generator, make_tables, psql, service_pid, timed
from tables import TERMS, for_tables, make_missing_tables, terms_table

STRINGS = "id int, word text"

NAMES = (1_000_000, 2_000_000, 5_000_000, 10_000_000)
ROWS = (1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000)

# The lengths of the terms and of the rows, and the most rows.
LENGTHS = (
    ((3, 8), (3, 20), ROWS[-1]),
    ((8, 15), (3, 20), ROWS[-1]),
    ((15, 20), (3, 20), ROWS[-1]),
    ((100, 100), (3, 20), ROWS[-1]),
    ((100, 100), (90, 110), ROWS[-3]),
)


def on_device(device: str, statements: Sequence[str], mode: str = "auto") -> tuple[list[float], list[str]]:
    plan, times, answers = timed(f"SET gpuext.device = {device}; SET gpuext.mode = {mode};", statements)
    if "GpuFuzzyJoin" not in plan:
        sys.exit(f"\nthe wrong plan:\n{plan}")
    return times, answers


def count_independently(table: str, column: str) -> str:
    lines = psql(f"SET gpuext.mode = off; SELECT {column} FROM {table}")
    return subprocess.run(
        [os.environ["NEAR_PAIRS"], "2"], input=lines, encoding="utf-8", stdout=subprocess.PIPE, check=True
    ).stdout


def make_terms(name: str, alphabet: str, lengths: tuple[int, int], count: int) -> list[str]:
    """A table of other terms for each run."""
    names = [f"{name}_{run}" for run in range(count)]
    make_tables(
        (terms_table(table, run, alphabet, lengths) for run, table in enumerate(names)), quiet=True, prewarm=True
    )
    return names


def confirm_batch(device: str, scale: float) -> None:
    """A single table's scan has kernels of its own."""
    query = QUERIES["fuzzy_batch"]
    make_missing_tables(query.tables, scale)
    search = "SELECT %s, levenshtein(word, %L) FROM words ORDER BY 2 LIMIT 1"
    by_scans = psql(f"SELECT format('{search}', id, term) FROM {TERM_TABLES[0]} \\gexec")
    if sorted(on_device(device, query.statements(1))[1][0].split()) != sorted(by_scans.split()):
        sys.exit("\nfuzzy_batch: the join and a search for each term answer differently")
    print("fuzzy_batch: a search for each term agrees")


def confirm_dedupe(device: str, scale: float) -> None:
    make_missing_tables(["dictionary"], scale)
    expected = count_independently("dictionary", "entry")
    if on_device(device, QUERIES["fuzzy_dedupe"].statements(1))[1] != [expected]:
        sys.exit(f"\nfuzzy_dedupe: {device} does not count {expected}")
    print(f"fuzzy_dedupe: {int(expected):,} pairs, as near_pairs counts too")


def megabytes_in_use(device: str, service: int) -> int:
    if device == "cpu":
        return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{service}/status").read_text())[0]) // 1024
    command = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[0])


def peak_megabytes(device: str, work: Callable[[], object]) -> int:
    """The most that the service has on the device during some work, sampled."""
    service = service_pid()
    worker = threading.Thread(target=work)
    worker.start()
    peak = 0
    while worker.is_alive():
        peak = max(peak, megabytes_in_use(device, service))
        worker.join(0.01)
    return peak


def time_growth(device: str, title: str, prefix: str, source: Callable[[int], str], scale: float) -> None:
    tables = {f"{prefix}_{i}": round(rows * scale) for i, rows in enumerate(NAMES)}
    make_tables((Table(table, "id int, name text", source(rows)) for table, rows in tables.items()), quiet=True)
    psql(EVICT)

    print(f"\nself-join of {title} on {device}")
    print(
        "".join(f"{title:>14}" for title in ("rows", "pairs", "cold ms", "warm ms", "algorithm", "kept MB", "peak MB"))
    )
    for table, rows in tables.items():
        query = DEDUPE.format(table, table, "name")
        cold, answers = on_device(device, [query])
        warm, _ = on_device(device, [query] * SLOW_RUNS)
        plan = json.loads(psql(f"SET gpuext.device = {device}; EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {query}"))
        column = "gpu_bytes" if device == "cuda" else "host_bytes"
        kept = int(psql(f"SELECT sum({column}) FROM gpuext_cache WHERE relation = '{table}'::regclass")) >> 20
        algorithm = plan[0]["Plan"]["Plans"][0]["Algorithm"]
        print(
            f"{rows:14,}{int(answers[0]):14,}{cold[0]:14,.0f}{statistics.median(warm):14,.0f}{algorithm:>14}"
            f"{kept:14,}{peak_megabytes(device, partial(on_device, device, [query] * SLOW_RUNS)):14,}",
            flush=True,
        )
        psql(for_tables("gpuext_evict", [table]))


def time_names(device: str, scale: float) -> None:
    """The pairs among names grow with the square of their number.  Random strings show the search alone."""
    words = shlex.quote(os.environ["WORD_LIST"])
    time_growth(device, "random strings", "strings", lambda rows: generator("latin", 1, rows, 12, 20), scale)
    time_growth(device, "names", "names", lambda rows: f"{generator('names', rows)} <{words}", scale)
    psql("CREATE TABLE some_names AS SELECT * FROM names_0 WHERE id % 4 = 0; VACUUM ANALYZE some_names")
    if on_device(device, [DEDUPE.format("some_names", "some_names", "name")])[1] != [
        count_independently("some_names", "name")
    ]:
        sys.exit("\nnear_pairs counts otherwise for a quarter of the first table")


def time_rates(device: str, scale: float) -> None:
    """The rows are in several tables, which load side by side.  A view joins as many as each size needs."""
    sizes = [rows for rows in ROWS if rows <= ROWS[-1] * scale]
    tables = {
        (alphabet, lengths): f"{alphabet}_{lengths[1]}"
        for alphabet in ("latin", "cyrillic")
        for _, lengths, _ in LENGTHS
    }
    bounds = sorted({0, *sizes, *range(0, sizes[-1], ROWS[-2])})
    most = {lengths: rows for _, lengths, rows in LENGTHS}
    parts = [
        (table, first, end, Table(f"{table}_{first}", STRINGS, generator(alphabet, first, end - first, *lengths)))
        for (alphabet, lengths), table in tables.items()
        for first, end in zip(bounds, bounds[1:], strict=False)
        if end <= most[lengths]
    ]
    make_tables((part for *_, part in parts), quiet=True, prewarm=True)
    for table in tables.values():
        for rows in sizes:
            members = [
                f"SELECT word FROM {part.name}" for whole, _, end, part in parts if whole == table and end <= rows
            ]
            psql(f"CREATE VIEW {table}_first_{rows} AS {' UNION ALL '.join(members)}")

    print(f"\nmillions of pairs a second on {device}, for the nearest row to each of {TERMS} terms")
    print(f"{'alphabet':10}{'terms':>9}{'rows':>9}" + "".join(f"{rows:13,}" for rows in sizes))
    for alphabet in ("latin", "cyrillic"):
        for line, (term_lengths, lengths, most_rows) in enumerate(LENGTHS):
            terms = make_terms(f"{alphabet}_terms_{line}", alphabet, term_lengths, 1 + SLOW_RUNS)
            print(f"{alphabet:10}{'{}-{}'.format(*term_lengths):>9}{'{}-{}'.format(*lengths):>9}", end="")
            for rows in (rows for rows in sizes if rows <= most_rows):
                words = f"{tables[alphabet, lengths]}_first_{rows}"
                times, _ = on_device(device, [BATCH.format(words=words, terms=table) for table in terms], mode="always")
                print(f"{TERMS * rows / statistics.median(times[1:]) / 1000:13,.0f}", end="", flush=True)
            print()
