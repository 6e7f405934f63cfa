"""RapidFuzz, in this process, on all cores, with the same strings in memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy
from contenders import Outcome
from meter import Session
from peers import Rows, read_strings, repeat
from queries import Query
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from server import CORES

Part = TypeVar("Part")

# RapidFuzz takes so many words at once.  In a self-join they meet all that follow the first of them.
SEARCH_CHUNK = 65_536
DEDUPE_CHUNK = 128


def on_all_cores(work: Callable[[slice], Part], rows: int, chunk: int) -> list[Part]:
    """RapidFuzz's own workers share out the terms, and a few terms are one task."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, (slice(first, first + chunk) for first in range(0, rows, chunk))))


class RapidFuzz:
    name = family = "RapidFuzz"

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        if not name.startswith("fuzzy_"):
            return None
        tables = {table: read_strings(table, scale) for table in query.tables}
        ids, words = tables[query.tables[0]]
        arguments = query.arguments()
        distances = partial(process.cdist, scorer=Levenshtein.distance, dtype=numpy.uint8)
        over_words = partial(on_all_cores, rows=len(words), chunk=SEARCH_CHUNK)

        def within_two(run: int) -> Rows:
            counts = over_words(lambda part: (distances([arguments[run]], words[part], score_cutoff=2) <= 2).sum())
            return [(sum(counts),)]

        def nearest_ten(run: int) -> Rows:
            edits = numpy.concatenate(over_words(lambda part: distances([arguments[run]], words[part])[0]))
            return [(words[place],) for place in numpy.argsort(edits, kind="stable")[:10]]

        def nearest_to_each(run: int) -> Rows:
            term_ids, terms = tables[arguments[run]]
            least = over_words(lambda part: distances(terms, words[part]).min(axis=1))
            return list(zip(term_ids, numpy.min(least, axis=0), strict=True))

        def count_later(part: slice) -> int:
            start = ids[part][0]
            rows = zip(ids[part], distances(words[part], tables["dictionary"][1][start:], score_cutoff=2), strict=True)
            return sum(numpy.count_nonzero(row[own - start :] <= 2) for own, row in rows)

        def near_pairs(_run: int) -> Rows:
            return [(sum(on_all_cores(count_later, len(words), DEDUPE_CHUNK)),)]

        works = {
            "fuzzy_filter": within_two,
            "fuzzy_top10": nearest_ten,
            "fuzzy_batch": nearest_to_each,
            "fuzzy_dedupe": near_pairs,
        }
        return repeat(works[name], meter)
