"""Pairs people on their names and addresses, and clusters them."""

import os
import shlex
import sys
from collections.abc import Iterable

from fuzzy import peak_megabytes
from report import figure, markdown
from server import CORES, at_once, generator, psql, timed

ROWS = {"cuda": (10_000_000, 100_000_000), "cpu": (1_000_000,)}
PAIRS = """SELECT a.id, b.id FROM people a JOIN people b
    ON a.id < b.id AND levenshtein(a.name, b.name) <= 2 AND levenshtein(a.address, b.address) <= 2"""
SUMMARY = f"SELECT count(*), sum(cluster_id), sum(id * (cluster_id % 1000)) FROM gpuext_clusters($${PAIRS}$$)"


def make_people(rows: int) -> None:
    def copy_part(first: int) -> None:
        source = f"{generator('people', first, min(step, rows - first))} < {shlex.quote(os.environ['WORD_LIST'])}"
        psql("\\copy people FROM PROGRAM '{}'".format(source.replace("'", "''")))

    step = rows // CORES + 1
    psql("CREATE TABLE people (id int, name text, address text)")
    at_once(copy_part, range(0, rows, step))
    psql("VACUUM ANALYZE people; SELECT gpuext_prewarm('people')")


def summarise_by_union_find(pairs: Iterable[str]) -> str:
    """Shares no code with gpuext.  A tree's root is its least id."""
    parents: dict[int, int] = {}

    def root_of(member: int) -> int:
        while (parent := parents.setdefault(member, member)) != member:
            parents[member] = member = parents[parent]
        return member

    for pair in pairs:
        least, other = sorted(root_of(int(member)) for member in pair.split("|"))
        parents[other] = least
    roots = {member: root_of(member) for member in parents}
    return f"{len(roots)}|{sum(roots.values())}|{sum(member * (root % 1000) for member, root in roots.items())}\n"


def time_clustering(device: str, rows: int) -> list[str]:
    make_people(rows)
    settings = f"SET gpuext.device = {device};"
    found: list[tuple[str, list[float], list[str]]] = []
    peak = peak_megabytes(device, lambda: found.append(timed(settings, [SUMMARY])))
    _, (milliseconds,), answers = found[0]
    pairs = psql(f"{settings} {PAIRS}").split()
    if set(answers) != {expected := summarise_by_union_find(pairs)}:
        sys.exit(f"\nthe clusters give {answers}, and a union-find {expected}")
    psql("DROP TABLE people")
    row = [f"{rows:,}", f"{len(pairs):,}", figure(milliseconds / 1000), f"{peak:,}"]
    print(*row, flush=True)
    return row


def time_linkage(device: str, scale: float) -> str:
    head = ["People", "Pairs", "Seconds with building the index", "Peak MB"]
    return "\n" + markdown(head, [time_clustering(device, round(size * scale)) for size in ROWS[device]])
