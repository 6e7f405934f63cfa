"""Compares gpuext with stock PostgreSQL on random tables and queries.

It needs psql, and a superuser of a server that preloads gpuext, named by the PG* variables.  It makes and drops
databases, and for a part of the run lowers gpuext's memory by ALTER SYSTEM.  So use a throw-away server.
"""

import argparse
import os
import random
import re
import shlex
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from compare import LENIENCIES
from queries import Queries
from schema import ENCODINGS, Schema
from self_test import self_checks
from session import Session, SessionError
from trial import Trial, random_settings

# A round has a database of its own, and depends on nothing but the seed and its number.
ROUND_QUERIES = 500
FEWEST_ROUNDS = 4
MOST_DRAWS = 20_000
LEAST_DEVICE_SHARE = 0.7
LITTLE_MEMORY = {"gpuext.host_memory": "1MB", "gpuext.work_memory": "2MB", "gpuext.gpu_memory": "12MB"}


def has_little_memory(round):
    return round % 5 == 3


@contextmanager
def scratch_database(name):
    database = f"differential_{os.getpid()}_{name}"
    try:
        with Session() as session:
            yield session, database
    finally:
        with Session() as session:
            session.ask(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")


def report(options, round, number, session, trial, problem):
    folder = Path(options.keep or tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"differential-{options.seed}-{round}-{number}.sql"
    path.write_text("\n".join([*session.history, trial.reproduction()]), encoding="utf-8")
    lines = [
        *problem.splitlines(),
        *(line[:4000] for line in trial.reproduction().splitlines()),
        f"With its tables: psql -Xq -f {path}",
        f"With the queries before it: {sys.argv[0]} --seed {options.seed} --scale {options.scale} --round {round}"
        + f" --matching {shlex.quote(options.matching)}" * bool(options.matching),
    ]
    print(f"not ok - query {number} of round {round}", *(f"# {line}" for line in lines), sep="\n", flush=True)


def draw_query(options, rng, schema):
    for _ in range(MOST_DRAWS):
        query = Queries(rng, schema, options.scale).statement()
        if re.search(options.matching, query.sql):
            return query
    sys.exit(f"none of {MOST_DRAWS} queries matches {options.matching!r}")


def run_round(options, round, queries):
    counts = Counter()
    with scratch_database(round) as (session, database):
        schema = Schema(session, database, f"{options.seed} {round}", ENCODINGS[round % len(ENCODINGS)], options.scale)
        for number in range(queries):
            rng = random.Random(f"{options.seed} {round} {number}")
            if rng.random() < 0.08:
                schema.write()
            query = draw_query(options, rng, schema)
            trial = Trial(session, query, random_settings(rng), "auto" if rng.random() < 0.03 else "always")
            try:
                problem = trial.run()
            except SessionError as error:
                problem = str(error)
            counts += trial.counts
            if problem:
                counts["differences"] += 1
                report(options, round, number, session, trial, problem)
            if session.psql.poll() is not None:
                break
    return counts


def reload_settings(session, settings):
    """Changes the service's limits, and waits until it has them.  None resets one."""
    limit = "SELECT cache_limit FROM gpuext_devices WHERE device = 'cpu' AND available"
    before = session.rows(limit)
    for name, value in settings.items():
        session.rows(f"ALTER SYSTEM SET {name} = '{value}'" if value else f"ALTER SYSTEM RESET {name}")
    session.rows("SELECT pg_reload_conf()")
    deadline = time.monotonic() + 30
    while session.rows(limit) in ([], before) and time.monotonic() < deadline:
        time.sleep(0.02)


@contextmanager
def little_memory(session):
    altered = "SELECT setting FROM pg_file_settings WHERE sourcefile LIKE '%/postgresql.auto.conf' AND name = '{}'"
    before = {name: next(iter(session.rows(altered.format(name))), None) for name in LITTLE_MEMORY}
    try:
        reload_settings(session, LITTLE_MEMORY)
        yield
    finally:
        reload_settings(session, before)


def run_rounds(options, session):
    size = max(1, min(ROUND_QUERIES, options.queries // FEWEST_ROUNDS))
    sizes = {i: min(size, options.queries - first) for i, first in enumerate(range(0, options.queries, size))}
    if options.round is not None:
        sizes = {options.round: ROUND_QUERIES}

    def run(rounds):
        with ProcessPoolExecutor(options.jobs) as pool:
            return sum(pool.map(partial(run_round, options), rounds, [sizes[i] for i in rounds]), Counter())

    counts = run([i for i in sizes if not has_little_memory(i)])
    if capped := [i for i in sizes if has_little_memory(i)]:
        with little_memory(session):
            counts += run(capped)
    return counts


def print_figures(counts, seconds):
    def share(name):
        return f"{counts[name]} ({counts[name] / counts['queries']:.1%})"

    def starting(prefix):
        return ", ".join(f"{n.removeprefix(prefix)} {c}" for n, c in sorted(counts.items()) if n.startswith(prefix))

    print(f"# {counts['queries']} queries in {seconds:.0f} s; {share('with rows')} had rows")
    print(f"# errors in stock: {starting('error ') or 'none'}; too slow in stock, and left out: {counts['too slow']}")
    print(f"# the device did the work, with no error: {share('on the device')}; {starting('node ')}")
    print(f"# handed back to PostgreSQL: {share('handed back')}; with a warning: {share('fell back')}")
    print(f"# no Gpu node ran, or the stock plan took over: {share('stock plan')}")
    for leniency in LENIENCIES:
        print(f"# allowed {counts[leniency]} times: {leniency}")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--queries", type=int, default=800)
    parser.add_argument("--jobs", type=int, default=1, help="rounds that run at once")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the tables' rows")
    parser.add_argument("--matching", default="", help="regular expression for the queries, such as a rare ' OVER '")
    parser.add_argument("--round", type=int, help="run only this round")
    parser.add_argument("--keep", metavar="FOLDER", help="where the scripts that reproduce differences go")
    parser.add_argument("--tables", metavar="DATABASE", help="only make this database, with the seed's tables")
    return parser.parse_args()


def main():
    options = parse_options()
    started = time.monotonic()
    with Session() as session:
        if options.tables:
            Schema(session, options.tables, options.seed, "UTF8", options.scale)
            return 0
    with scratch_database("check") as (session, database):
        checks = {f"self-test: {name}": passed for name, passed in self_checks(session, database).items()}
    with scratch_database("control") as (session, database):
        session.keep(f"CREATE DATABASE {database} TEMPLATE template0")
        session.connect(database, "UTF8")
        session.keep("CREATE EXTENSION gpuext")
        counts = run_rounds(options, session)
    print_figures(counts, time.monotonic() - started)
    checks |= {
        f"gpuext answers as stock PostgreSQL does, with seed {options.seed}": not counts["differences"],
        "most queries reach the device": counts["on the device"] >= LEAST_DEVICE_SHARE * counts["queries"],
    }
    for name, passed in checks.items():
        print(f"{'ok' if passed else 'not ok'} - {name}")
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
