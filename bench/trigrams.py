"""pg_trgm on company names: searches and a self-join, beside GIN, GiST and sparse_dot_topn."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from fuzzy import peak_megabytes
from report import figure, markdown
from server import psql, timed

ROWS = 2_000_000
LARGE_ROWS = 20_000_000
THRESHOLDS = (0.9, 0.8, 0.7, 0.5, 0.3)
WHOLE_THRESHOLDS = {"cuda": (0.8, 0.5), "cpu": (0.8,)}
RUNS = 5
SLOW_MS = 2000
METHODS = {"gin": "GIN", "gist": "GiST"}

# A part of a join is enough once it takes so long.  Until then it grows by up to this factor.
PART_SECONDS = 2
PART_GROWTH = 50

# A name is two skewed words and two common ones.  Each tenth is an earlier one, reordered or with a typo.
COMPANIES = """
CREATE TEMP TABLE listed (word text);
\\copy listed FROM '{words}' (FORMAT csv, DELIMITER E'\\t', QUOTE E'\\b')
CREATE TEMP TABLE vocabulary AS
    SELECT row_number() OVER (ORDER BY md5(word)) - 1 AS n, word
    FROM listed WHERE word ~ '^[A-Z][a-z]{{3,11}}$' LIMIT 30000;
CREATE FUNCTION pg_temp.skewed(seed int, salt int, n bigint) RETURNS int LANGUAGE sql
    RETURN floor(((hashint8(seed * 8::int8 + salt) & 16777215) / 16777216::float8) ^ 2 * n);
CREATE TABLE companies AS
SELECT id, concat_ws(' ',
    CASE id % 20 WHEN 9 THEN b.word || ', ' || a.word WHEN 19 THEN overlay(a.word PLACING 'e' FROM 3) || ' ' || b.word
                 ELSE a.word || ' ' || b.word END,
    ('{{Holdings,Trading,Services,Group,Systems,Foods,Logistics,Partners}}'::text[])[1 + pg_temp.skewed(model, 3, 8)],
    ('{{Ltd,Inc.,GmbH,LLC,S.A.}}'::text[])[1 + pg_temp.skewed(id, 4, 5)]) AS name
FROM (SELECT id, CASE id % 10 WHEN 9 THEN pg_temp.skewed(id, 0, id / 10) * 10 ELSE id END AS model
      FROM generate_series(0, {rows} - 1) id) s
JOIN vocabulary a ON a.n = pg_temp.skewed(model, 1, (SELECT count(*) FROM vocabulary))
JOIN vocabulary b ON b.n = pg_temp.skewed(model, 2, (SELECT count(*) FROM vocabulary));
VACUUM ANALYZE companies;
"""

SEARCHES = {
    "trgm_search": "SELECT id, name FROM companies WHERE name % '{name}' ORDER BY name <-> '{name}', id LIMIT 10",
    "trgm_word_search": "SELECT id FROM companies WHERE '{words}' <% name ORDER BY '{words}' <<-> name, id LIMIT 10",
    "trgm_function": "SELECT count(*) FROM companies WHERE similarity(name, '{name}') > 0.4",
}
JOIN = "SELECT count(*) FROM companies a JOIN companies b ON a.name % b.name AND a.id < b.id"
CACHED = "'{id, name, gpuext_trigrams(name)}'"
OFF = "SET gpuext.mode = off;"
BY_INDEX = f"{OFF} SET enable_seqscan = off;"

# Takes a threshold, and one row in so many.  Gives its seconds.
PartOfJoin = Callable[[float, int], float]


def make_companies(rows: int) -> None:
    psql(OFF + COMPANIES.format(words=os.environ["WORD_LIST"], rows=rows))
    psql(f"SELECT gpuext_prewarm('companies', {CACHED})")


def searches() -> list[str]:
    """The terms are one company's name, with a letter missing."""
    name = psql("SELECT overlay(name PLACING '' FROM 4 FOR 1) FROM companies WHERE id = 1000").strip()
    return [sql.format(name=name, words=" ".join(name.split()[:2])) for sql in SEARCHES.values()]


def time_search(settings: str, sql: str) -> tuple[float, str]:
    """A first run is not counted, unless it is too slow for a session's start to matter."""
    _, times, answers = timed(settings, [sql])
    if times[0] < SLOW_MS:
        times = timed(settings, [sql] * (1 + RUNS))[1][1:]
    return statistics.median(times), answers[0]


def run_part(settings: str, threshold: float) -> tuple[float, str]:
    setup = f"{settings} SET pg_trgm.similarity_threshold = {threshold};"
    _, times, answers = timed(setup, [JOIN.replace("companies a", "part a")])
    return times[0] / 1000, answers[0]


def seconds_of_part(settings: str, judge: str, threshold: float, step: int) -> float:
    """The part is a table, so that the planner knows its size.  Another's count for it must agree."""
    psql(f"{OFF} CREATE TABLE part AS SELECT * FROM companies WHERE id % {step} = {step // 2}; VACUUM ANALYZE part")
    psql(f"SELECT gpuext_prewarm('part', {CACHED})")
    seconds, answer = run_part(settings, threshold)
    if run_part(judge, threshold)[1] != answer:
        sys.exit(f"\nthe counts of a join at {threshold} differ under {settings} and {judge}")
    psql("DROP TABLE part")
    return seconds


def scaled_up(part_of_join: PartOfJoin, threshold: float, rows: int) -> float:
    """The first part builds what is kept, and is not counted."""
    step = max(rows // 4, 1)
    part_of_join(threshold, step)
    while (seconds := part_of_join(threshold, step)) < PART_SECONDS and step > 1:
        step = max(int(step / min(2 * PART_SECONDS / seconds, PART_GROWTH)), 1)
    return seconds * step


def row_of(name: str, milliseconds: list[float], part_of_join: PartOfJoin, rows: int) -> list[str]:
    row = [name, *(map(figure, milliseconds) if milliseconds else [""] * len(SEARCHES))]
    row += [figure(scaled_up(part_of_join, threshold, rows)) for threshold in THRESHOLDS]
    print(*row, flush=True)
    return row


def compare_with_indexes(device: str, rows: int) -> str:
    ours = f"SET gpuext.device = {device}; SET gpuext.mode = always;"
    expected = [time_search(ours, sql) for sql in searches()]
    table = []
    for algorithm in ("prefixes", "sweep"):
        settings = f"{ours} SET gpuext.join_algorithm = {algorithm};"
        part_of_join = partial(seconds_of_part, settings, ours)
        table.append(row_of(f"gpuext, `{algorithm}`", [ms for ms, _ in expected], part_of_join, rows))

    for method in METHODS:
        started = time.perf_counter()
        psql(f"SET maintenance_work_mem = '1GB'; CREATE INDEX own ON companies USING {method} (name {method}_trgm_ops)")
        name = f"{METHODS[method]}, {time.perf_counter() - started:.0f} s to build"
        found = [time_search(OFF, sql) for sql in searches()]
        if [answer for _, answer in found] != [answer for _, answer in expected]:
            sys.exit(f"\na search by {method} answers otherwise")
        table.append(row_of(name, [ms for ms, _ in found], partial(seconds_of_part, BY_INDEX, ours), rows))
        psql("DROP INDEX own")

    if find_spec("sparse_dot_topn"):
        from peer_sparse import SparseProduct

        table.append(row_of("sparse_dot_topn", [], SparseProduct().seconds_of_part, rows))
    head = [f"{rows:,} names", "`%`, ms", "`<%`, ms", "`similarity()`, ms"]
    return markdown([*head, *(f"All pairs at {threshold}, s" for threshold in THRESHOLDS)], table)


def time_whole_join(device: str, rows: int, threshold: float) -> list[str]:
    psql(f"SELECT gpuext_evict('companies'), gpuext_prewarm('companies', {CACHED})")
    settings = f"SET gpuext.device = {device}; SET pg_trgm.similarity_threshold = {threshold};"
    found: list[tuple[str, list[float], list[str]]] = []
    peak = peak_megabytes(device, lambda: found.append(timed(settings, [JOIN])))
    _, times, answers = found[0]
    return [f"{rows:,}", str(threshold), f"{int(answers[0]):,}", figure(times[0] / 1000), f"{peak:,}"]


def time_trigrams(device: str, scale: float) -> str:
    """Only a GPU gets the large table."""
    psql("CREATE EXTENSION pg_trgm")
    joins, compared = [], ""
    for size in (ROWS, LARGE_ROWS) if device == "cuda" else (ROWS,):
        rows = round(size * scale)
        make_companies(rows)
        for threshold in WHOLE_THRESHOLDS[device][: None if size == ROWS else 1]:
            joins.append(time_whole_join(device, rows, threshold))
            print(*joins[-1], flush=True)
        compared = compared or compare_with_indexes(device, rows)
        psql("DROP TABLE companies")
    head = ["Names", "Threshold", "All pairs", "Seconds with building the index", "Peak MB"]
    return f"\n{compared}\n{markdown(head, joins)}"
