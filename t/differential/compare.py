"""Decides whether two answers to a query agree, and if so by which leniency."""

import math
import re
from collections import Counter
from decimal import Decimal

from session import FIELD, NULL, SUCCESS

EXACT = "exact"
EQUAL_VALUES = "a group, min or max shows another of equal values, such as 0 for -0 or 1.0 for 1.00"
LAST_DIGITS = "a variance of floats differs in its last digits"
OTHER_TIES = "a LIMIT keeps other rows among those that tie"
SKIPPED_ERROR = "a row that is ruled out raises no error"
OTHER_ERROR = "of several rows that fail, another comes first, whose error stock raises too"
EARLY_SUBQUERY = "only stock's parallel plan raises an error, as it runs subqueries before they are needed"
RACING_WORKER = "stock raises the same error in other runs, when a worker reaches the row before the statement ends"
LENIENCIES = [EQUAL_VALUES, LAST_DIGITS, OTHER_TIES, SKIPPED_ERROR, OTHER_ERROR, EARLY_SUBQUERY, RACING_WORKER]

# The errors that a row's values can cause.  The second is that of a numeric NaN cast to an integer.
DATA_EXCEPTION = ("22", "0A000")
# It too is raised only once a row is compared, so the row may be ruled out, or another row's error may come first.
NO_COLLATION = "42P22"
TOLERANCE = 1e-11
DAYS = {"year": 360, "mon": 30, "day": 1}
IGNORED_BY_ICU = re.compile("[\x01-\x08\x0e-\x1f]")


def span_seconds(cell):
    clock = re.search(r"(-?)(\d+):(\d+):([\d.]+)", cell)
    sign, hours, minutes, seconds = clock.groups() if clock else ("", 0, 0, 0)
    days = sum(int(count) * DAYS[unit] for count, unit in re.findall(r"(-?\d+) (year|mon|day)", cell))
    return days * 86400 + (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * (-1 if sign else 1)


def canonical(query, column, cell):
    """The same text for values that are equal."""
    kind = query.terms[column].kind
    if kind == "float" and cell == "-0":
        return "0"
    if kind == "numeric" and "." in cell:
        return cell.rstrip("0").rstrip(".")
    if kind == "interval" and cell != NULL and "infinity" not in cell:
        return span_seconds(cell)
    if kind == "citext":
        return cell.lower()
    if kind == "char":
        cell = cell.rstrip(" ")
    return IGNORED_BY_ICU.sub("", cell.lower()) if query.caseless and kind in ("text", "char") else cell


def sort_keys(query, rows):
    return [[canonical(query, key, cells[key]) for key in query.keys] for cells in (row.split(FIELD) for row in rows)]


def blurred(query, row):
    """A row's other cells, with the chosen ones canonical, and then its rounded cells."""
    cells = row.split(FIELD)
    kept = [canonical(query, i, c) if i in query.chosen else c for i, c in enumerate(cells) if i not in query.rounded]
    return tuple(kept), [cells[i] for i in sorted(query.rounded)]


def close(a, b):
    return a == b or (NULL not in (a, b) and math.isclose(float(a), float(b), rel_tol=TOLERANCE))


def among(query, rows, candidates):
    """How each row is one of the candidates, or None if one is not."""
    extra, missing = Counter(rows) - Counter(candidates), Counter(candidates) - Counter(rows)
    verdict = EXACT
    unmatched = {}
    for kept, rounded in (blurred(query, row) for row in missing.elements() if extra):
        unmatched.setdefault(kept, []).append(rounded)
    for kept, rounded in (blurred(query, row) for row in extra.elements()):
        match = next((other for other in unmatched.get(kept, []) if all(map(close, rounded, other))), None)
        if match is None:
            return None
        unmatched[kept].remove(match)
        verdict = LAST_DIGITS if match != rounded or verdict == LAST_DIGITS else EQUAL_VALUES
    return verdict


def compare_rows(query, expected, got, stock):
    if expected == got:
        return EXACT
    if len(expected) != len(got) or (query.keys and sort_keys(query, expected) != sort_keys(query, got)):
        return None
    verdict = among(query, got, expected)
    if verdict or not query.unlimited:
        return verdict
    whole = stock.unlimited()
    if whole.sqlstate.startswith(DATA_EXCEPTION) and query.may_skip_errors:
        return SKIPPED_ERROR
    return OTHER_TIES if among(query, got, whole.rows) else None


def compare(query, expected, got, stock):
    """EXACT, one of the leniencies, or None for a difference.  stock gives further answers of stock PostgreSQL.

    No leniency allows an error where stock never has one, or one that stock raises for no row.
    """
    if expected.error == got.error:
        return compare_rows(query, expected.rows, got.rows, stock)
    stock_fails, fails = (answer.sqlstate.startswith(DATA_EXCEPTION) for answer in (expected, got))
    if fails and (stock_fails or expected.sqlstate == NO_COLLATION):
        return OTHER_ERROR if stock.can_raise(got.error) else None
    if (stock_fails or expected.sqlstate == NO_COLLATION) and got.sqlstate == SUCCESS and query.may_skip_errors:
        return SKIPPED_ERROR
    if stock_fails and (serial := stock.serial()).sqlstate == got.sqlstate == SUCCESS:
        return compare_rows(query, serial.rows, got.rows, stock) and EARLY_SUBQUERY
    if fails and stock.sometimes_raises(got.error):
        return RACING_WORKER
    return None
