"""Runs the manual's lines for Splink, and then joins by each level that they enable, with gpuext off and on."""

import re
import subprocess
import sys
from pathlib import Path

import duckdb
import splink.comparison_level_library as levels
from splink.internals.dialects import PostgresDialect

NAMES = "SELECT i AS id, substr(md5((i % 40)::text), 1 + i % 3, 6 + i % 2) AS name FROM generate_series(1, 120) s(i)"


def ask(mode, query):
    script = f"CREATE TEMP TABLE names AS {NAMES}; SET gpuext.mode = {mode};\n{query}"
    command = ["psql", "-XqAt", "-vON_ERROR_STOP=1"]
    return subprocess.run(command, input=script, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout


def main():
    manual = (Path(__file__).parent.parent / "docs" / "splink.md").read_text()
    exec(re.search("```python\n(.*?)```", manual, re.S)[1])
    duckdb.sql(f"CREATE TABLE names AS {NAMES}")
    failed = False
    for level in [
        levels.DamerauLevenshteinLevel("name", 2),
        levels.JaroWinklerLevel("name", 0.87),
        levels.JaroLevel("name", 0.87),
        levels.JaccardLevel("name", 0.7),
    ]:
        pairs = "SELECT l.name AS name_l, r.name AS name_r FROM names l, names r WHERE l.id < r.id"
        query = f"SELECT count(*) FROM ({pairs}) p WHERE {level.create_sql(PostgresDialect())}"
        expected = duckdb.sql(query).fetchall()[0][0]
        counts = {int(ask(mode, query)) for mode in ("off", "always")}
        plan = ask("always", f"EXPLAIN ANALYZE {query}")
        ok = expected > 0 and counts == {expected} and "GpuFuzzyJoin" in plan and "Fallback" not in plan
        print(f"{'ok' if ok else 'not ok'} - {type(level).__name__} finds {counts} of DuckDB's {expected} pairs")
        failed |= not ok
    return failed


if __name__ == "__main__":
    sys.exit(main())
