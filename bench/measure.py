"""Makes the benchmark's tables, checks answers against stock PostgreSQL, and times the queries.

A time is that of the whole statement as psql sees it.  Start this through bench/run.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

TABLES = {
    "words": "id int, word text",
    "terms": "id int, term text",
    "dictionary": "id int, entry text",
    "customer": "c_id int, c_nation int",
    "orders": "o_id int, o_cust int, o_total numeric(12,2), o_at timestamp",
    "sales": "product_id int, seller_id int, price int",
    "sellers": "s_id int, region int",
    "products": "p_id int, category int",
}

QUERIES = {
    "fuzzy_filter": "SELECT count(*) FROM words WHERE levenshtein(word, '{term}') <= 2",
    "fuzzy_top10": "SELECT word FROM words ORDER BY levenshtein(word, '{term}'), id LIMIT 10",
}

RUNS = 9
SLOW_RUNS = 3


@dataclass(frozen=True)
class Setup:
    name: str
    settings: str
    runs: int
    offloaded: bool = True
    before_each: str = ""


def psql(script: str) -> str:
    command = ["psql", "-XqAt", "-vON_ERROR_STOP=1"]
    return subprocess.run(command, input=script, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout


def make_table(name: str, scale: float) -> None:
    if name == "dictionary":
        source = f"nl -ba -w1 {shlex.quote(os.environ['WORD_LIST'])}"
    else:
        source = f"{shlex.quote(os.environ['GENERATE'])} {name} {scale}"
    quoted = source.replace("'", "''")
    rows = psql(f"""
        BEGIN;
        CREATE TABLE {name} ({TABLES[name]});
        \\copy {name} FROM PROGRAM '{quoted}' (FREEZE)
        COMMIT;
        VACUUM ANALYZE {name};
        SELECT count(*) FROM {name};""")
    print(f"made {name}: {int(rows):,} rows", flush=True)


def search_terms() -> list[str]:
    """A word that is not in the table, and typos of words that are, all ten letters long."""
    words = psql(f"SELECT word FROM words WHERE length(word) = 10 LIMIT {RUNS - 1}").split()
    return ["postgresql"] + [word[:4] + "x" + word[5:] for word in words]


def setups(device: str) -> list[Setup]:
    workers = len(os.sched_getaffinity(0)) - 1
    tuned = f"""SET max_parallel_workers = {workers}; SET max_parallel_workers_per_gather = {workers};
                SET min_parallel_table_scan_size = 0; SET work_mem = '1GB'; SET jit = off;"""
    result = [
        Setup("stock", "SET gpuext.mode = off;", SLOW_RUNS, offloaded=False),
        Setup("stock tuned", f"SET gpuext.mode = off; {tuned}", SLOW_RUNS, offloaded=False),
    ]
    for name in dict.fromkeys([device, "cpu"]):
        use = f"SET gpuext.device = {name};"
        result.append(Setup(f"{name} cold", use, SLOW_RUNS, before_each="SELECT gpuext_evict('words') \\g /dev/null"))
        result.append(Setup(f"{name} warm", f"{use} SELECT gpuext_prewarm('words') \\g /dev/null", RUNS))
    return result


def measure(query: str, setup: Setup, terms: list[str]) -> tuple[float, list[str]]:
    """The median time in milliseconds, and the answer for each term."""
    statements = [query.format(term=term) for term in terms[: setup.runs]]
    plan = psql(f"{setup.settings}\n{setup.before_each}\nEXPLAIN {statements[0]}")
    if ("GpuScan" in plan) != setup.offloaded:
        sys.exit(f"{setup.name} has the wrong plan:\n{plan}")
    timed = "".join(f"{setup.before_each}\n\\timing on\n{statement};\n\\timing off\n" for statement in statements)
    parts = re.split(r"^Time: ([\d.]+) ms.*\n", psql(f"{setup.settings}\n{timed}"), flags=re.MULTILINE)
    return statistics.median(map(float, parts[1::2])), parts[:-1:2]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the generated tables' rows")
    parser.add_argument("--words-only", action="store_true", help="make only the table that the queries read")
    options = parser.parse_args()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda name: make_table(name, options.scale), ["words"] if options.words_only else TABLES))
    psql("CHECKPOINT")

    terms = search_terms()
    all_setups = setups(os.environ["DEVICE"])
    print(f"\n{'ms':14}" + "".join(f"{setup.name:>13}" for setup in all_setups))
    for name, query in QUERIES.items():
        print(f"{name:14}", end="", flush=True)
        expected: list[str] = []
        for setup in all_setups:
            milliseconds, answers = measure(query, setup, terms)
            expected = expected or answers
            if answers[: len(expected)] != expected:
                sys.exit(f"\n{setup.name} answers {answers} where stock answers {expected}")
            print(f"{milliseconds:13.2f}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
