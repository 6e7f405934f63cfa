"""Looks for rows on which stock PostgreSQL raises a given error.

A statement shows only the first of its errors.  So the query runs again on parts of its tables, which are copied to
temporary ones of the same names.  No other table is written, and the cache stays as it is.
"""

import random
import re

RANDOM_PARTS = 400
SHARES = [1, 1, 0.5, 0.1, 0.02]
TABLES = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') ORDER BY 1"


def parts(ids):
    """Each gives the ids that remain of some tables: random shares of all, and then each row of each by itself."""
    rng = random.Random(0)
    for _ in range(RANDOM_PARTS):
        yield {table: rng.sample(own, round(len(own) * rng.choice(SHARES))) for table, own in ids.items()}
    for table, own in ids.items():
        yield from ({**ids, table: [id]} for id in own)


def copy_of(table, ids):
    """It has the rows in the order of the ids."""
    array = f"'{{{','.join(ids)}}}'::int[]"
    rows = f"SELECT * FROM public.{table} WHERE id = ANY ({array}) ORDER BY array_position({array}, id)"
    return f"DROP TABLE IF EXISTS pg_temp.{table}; CREATE TEMP TABLE {table} AS {rows};\n"


def stock_raises(session, script, error):
    """Whether the script, which switches gpuext off, raises the error on some part of its tables."""
    session.rows("SET gpuext.mode = off")
    words = set(re.findall(r"\w+", script))
    tables = [table for table in session.rows(TABLES) if table in words]
    ids = {table: session.rows(f"SELECT id FROM {table} ORDER BY 1") for table in tables}
    try:
        return any(
            session.ask("".join(copy_of(*item) for item in part.items()) + script).error == error for part in parts(ids)
        )
    finally:
        for table in tables:
            session.rows(f"DROP TABLE IF EXISTS pg_temp.{table}")
