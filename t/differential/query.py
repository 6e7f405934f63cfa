"""A query, with what SQL defines of its answer."""

from dataclasses import dataclass, field

from expressions import Term


@dataclass
class Query:
    sql: str
    terms: list[Term]
    rows: float
    keys: list[int] = field(default_factory=list)  # the columns whose order is defined
    chosen: set[int] = field(default_factory=set)  # columns that show any one of several equal values
    rounded: set[int] = field(default_factory=set)  # columns whose last digits depend on the order of rows
    hidden: list[Term] = field(default_factory=list)  # what else it could be ordered by
    unlimited: str = ""  # the query without a LIMIT that may cut through ties
    may_skip_errors: bool = False  # whether a row that fails may be one that the answer does not need
    caseless: bool = False
    parameters: list[tuple[str, str]] | None = None
    fetches: list[str] = field(default_factory=list)  # if it is read through a cursor
    early_stop: str = ""  # how a caller reads only its first rows
    writes: bool = False  # whether it must be rolled back
    observes_order: bool = False  # whether its answer shows the order in which a serial stock plan makes rows
    settings: dict[str, str] = field(default_factory=dict)  # that it needs for the stock plan that it is meant for


def listed(terms):
    return ", ".join(f"{term.sql} AS c{i}" for i, term in enumerate(terms))


def ordinals(count):
    return ", ".join(str(i + 1) for i in range(count))
