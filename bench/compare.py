"""Has each contender run each query, and checks that they answer alike."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain

from contenders import Contender, Outcome, Setup
from limits import Parts
from meter import Session, Usage, open_session
from queries import Query
from server import psql
from tables import make_missing_tables

# Parts of the tables' sizes, for the queries' growth.
GROWTH = (0.001, 0.01, 0.1)

NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
FLOAT_ERROR = Decimal("1e-11")


@dataclass(frozen=True)
class Result:
    query: str
    contender: str
    scale: float
    factor: int  # its usage is scaled up from one row in so many
    was_kept: bool
    usage: Usage
    parts: Parts | None
    was_cut_off: bool = False

    @property
    def marks(self) -> str:
        return "*" * (self.factor > 1) + "†" * self.was_kept + "‡" * self.was_cut_off


def fields_agree(ours: str, theirs: str) -> bool:
    """DuckDB pads no strings.  Its quotients are floats, so a rounded one can be off by one in its last place."""
    if not (NUMBER.fullmatch(ours) and NUMBER.fullmatch(theirs)):
        return ours.rstrip(" ") == theirs.rstrip(" ")
    numbers = Decimal(ours), Decimal(theirs)
    places = max(len(text.partition(".")[2]) for text in (ours, theirs))
    if places == 0:
        return numbers[0] == numbers[1]
    return abs(numbers[0] - numbers[1]) <= max(Decimal(10) ** -places, abs(numbers[0]) * FLOAT_ERROR)


def answers_agree(ours: str, theirs: str, query: Query) -> bool:
    first, second = (
        text.splitlines() if "ORDER BY" in query.sql else sorted(text.splitlines()) for text in (ours, theirs)
    )
    return len(first) == len(second) and all(
        a.count("|") == b.count("|") and all(map(fields_agree, a.split("|"), b.split("|")))
        for a, b in zip(first, second, strict=True)
    )


def is_right(query: Query, outcome: Outcome, expected: list[str]) -> bool:
    if query.is_right:
        return query.is_right(outcome.answers[0])
    return all(answers_agree(ours, theirs, query) for ours, theirs in zip(outcome.answers, expected, strict=False))


def compare_one(name: str, query: Query, contenders: Sequence[Contender], meter: Session, scale: float) -> list[Result]:
    """An answer is checked against the first contender's, and one for a slice against gpuext's."""
    query = query.pinned()
    results: list[Result] = []
    expected: list[str] = []
    print(f"{name:14}", end="", flush=True)
    for contender in contenders:
        factor = query.factor(contender.family, scale)
        part = query.sliced(factor)
        outcome = contender.run(name, part, meter, scale)
        if not outcome:
            print(f"{'':14}", end="")
            continue
        if factor > 1:
            wanted = [psql(part.statements(1)[0])]
        else:
            wanted = expected = expected + outcome.answers[len(expected) :]
        if not is_right(query, outcome, wanted):
            sys.exit(f"\n{name}: {contender.name} answers {outcome.answers[0][:500]} for {wanted[0][:500]}")
        usage = replace(outcome.usage, milliseconds=outcome.usage.milliseconds * factor)
        results.append(Result(name, contender.name, scale, factor, outcome.was_kept, usage, outcome.parts))
        print(f"{usage.milliseconds:13.2f}{results[-1].marks:1}", end="", flush=True)
    print()
    return results


def needed_tables(queries: Mapping[str, Query], contenders: Sequence[Contender], scale: float) -> set[str]:
    parts = [query.sliced(query.factor(c.family, scale)) for query in queries.values() for c in contenders]
    return {table for query in [*queries.values(), *parts] for table in query.tables}


def compare(queries: Mapping[str, Query], contenders: Sequence[Contender], scale: float) -> Iterator[list[Result]]:
    """Gives each query's results as they come."""
    make_missing_tables(needed_tables(queries, contenders, scale), scale)
    print(f"\n{f'ms at {scale:g}':14}" + "".join(f"{contender.name:>13} " for contender in contenders))
    with open_session() as meter:
        for name, query in queries.items():
            yield compare_one(name, query, contenders, meter, scale)


def compare_smaller(queries: Mapping[str, Query], contenders: Sequence[Contender], scale: float) -> list[Result]:
    """Only warm and tuned setups take part.  The tables must not exist yet."""
    chosen = [each for each in contenders if not isinstance(each, Setup) or re.search("warm|tuned", each.name)]
    results: list[Result] = []
    for share in GROWTH:
        results += chain.from_iterable(compare(queries, chosen, scale * share))
        psql(f"DROP TABLE {', '.join(needed_tables(queries, chosen, scale * share))}")
    return results
