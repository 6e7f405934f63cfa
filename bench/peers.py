"""DuckDB and RapidFuzz, in this process, on all cores, with the same rows in memory."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import count

import duckdb
import numpy
from contenders import Outcome
from meter import SECONDS, Session
from queries import RUNS, Query
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from server import CORES
from tables import define_table

Rows = Iterable[tuple[object, ...]]

# RapidFuzz compares so many words at once with all that follow the first of them.
DEDUPE_CHUNK = 128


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
    lines = ["".join("|".join(map(str, row)) + "\n" for row in rows) for rows in answers[:RUNS]]
    return Outcome(watts.usage(statistics.median(times) * 1000), lines)


class DuckDB:
    name = family = "DuckDB"

    def __init__(self) -> None:
        self.database = duckdb.connect(config={"threads": CORES})
        self.database.execute("SET enable_progress_bar = false; CREATE SCHEMA tpch")
        self.scales: dict[str, float] = {}

    def load(self, name: str, scale: float) -> None:
        table = define_table(name, scale)
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(CORES) as pool:
            commands = [f"{source} >{folder}/{part:03}" for part, source in enumerate(table.sources)]
            list(pool.map(lambda command: subprocess.run(command, shell=True, check=True), commands))
            self.database.execute(f"""
                CREATE OR REPLACE TABLE {name} ({table.columns});
                COPY {name} FROM '{folder}/*' (FORMAT csv, DELIMITER '\t', QUOTE '', HEADER false)""")
        self.scales[name] = scale

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        if query.prepare and not query.duckdb_sql:
            return None
        for table in query.tables:
            if self.scales.get(table) != scale:
                self.load(table, scale)
        statements = replace(query, sql=query.duckdb_sql or query.sql).statements(RUNS)
        outcome = repeat(lambda run: self.database.execute(statements[run]).fetchall(), meter)

        # Its distances count bytes.
        in_bytes = re.sub(r"\w\.entry", r"convert_from(convert_to(\g<0>, 'UTF8'), 'LATIN1')", query.sql)
        return replace(outcome, oracle=replace(query, sql=in_bytes)) if in_bytes != query.sql else outcome


@lru_cache(maxsize=2 * RUNS)
def read_strings(name: str, scale: float) -> tuple[list[int], list[str]]:
    """The ids and the strings."""
    source = define_table(name, scale).source
    cells = subprocess.run(source, shell=True, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.split()
    return list(map(int, cells[::2])), cells[1::2]


class RapidFuzz:
    name = family = "RapidFuzz"

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        if not name.startswith("fuzzy_"):
            return None
        tables = {table: read_strings(table, scale) for table in query.tables}
        ids, words = tables[query.tables[0]]
        arguments = query.arguments()
        options = {"scorer": Levenshtein.distance, "dtype": numpy.uint8, "workers": CORES}

        def within_two(run: int) -> Rows:
            return [((process.cdist([arguments[run]], words, score_cutoff=2, **options) <= 2).sum(),)]

        def nearest_ten(run: int) -> Rows:
            return [(match[0],) for match in process.extract(arguments[run], words, scorer=options["scorer"], limit=10)]

        def nearest_to_each(run: int) -> Rows:
            term_ids, terms = tables[arguments[run]]
            return list(zip(term_ids, process.cdist(terms, words, **options).min(axis=1), strict=True))

        def near_pairs(_run: int) -> Rows:
            entries, pairs = tables["dictionary"][1], 0
            for first in range(0, len(words), DEDUPE_CHUNK):
                chunk, start = slice(first, first + DEDUPE_CHUNK), ids[first]
                distances = process.cdist(words[chunk], entries[start:], score_cutoff=2, **options)
                for own, row in zip(ids[chunk], distances, strict=True):
                    pairs += numpy.count_nonzero(row[own - start :] <= 2)
            return [(pairs,)]

        works = {
            "fuzzy_filter": within_two,
            "fuzzy_top10": nearest_ten,
            "fuzzy_batch": nearest_to_each,
            "fuzzy_dedupe": near_pairs,
        }
        return repeat(works[name], meter)
