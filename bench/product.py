"""Compares the two algorithms of an equi-join, over sizes, size ratios, selectivities and skews."""

import itertools
import statistics
import sys

from meter import Session, open_session
from server import Table, generator, make_tables

EXPONENTS = (12, 15, 18, 21)
RATIOS = (0.1, 0.5, 0.9)  # of the table of keys to that of references
SELECTIVITIES = (0.1, 0.3, 0.5, 0.9)  # of the keys, the share that the table has
SKEWS = (0.0, 0.5, 1.0)
ALGORITHMS = ("hash", "partitioned", "sparse")
RUNS = 3


def join_ms(session: Session, query: str, algorithm: str) -> tuple[float, str]:
    """The join's median Device Time with its table cached, and its rows."""
    text = session.run(f"SET gpuext.join_algorithm = {algorithm};" + f"EXPLAIN ANALYZE {query};" * (RUNS + 1))
    joins = [plan.split("(GpuScan)")[0] for plan in text.split("(GpuHashJoin)")[2:]]
    if len(joins) != RUNS or any(f"Algorithm: {algorithm}" not in join for join in joins):
        sys.exit(f"\nexpected a join by {algorithm}:\n{text[:2000]}")
    times = [float(join.split("Device Time: ")[1].split()[0]) for join in joins]
    return statistics.median(times), joins[0].split("rows=")[2].split()[0]


def compare_algorithms(device: str, scale: float) -> None:
    exponents = [exponent for exponent in EXPONENTS if 2**exponent <= 2 ** EXPONENTS[-1] * scale]
    cells = list(itertools.product(exponents, RATIOS, SELECTIVITIES))
    tables = []
    for i, (exponent, ratio, selectivity) in enumerate(cells):
        domain = int(2**exponent * ratio / selectivity)
        keys = f"seq {domain} | awk '$1 * 7 % 10 < {selectivity * 10:.0f}'"
        tables.append(Table(f"matrix_keys_{i}", "k int", keys))
        for j, skew in enumerate(SKEWS):
            tables.append(Table(f"matrix_uses_{i}_{j}", "k int", generator("zipf", 2**exponent, domain, skew)))
    make_tables(tables, quiet=True)

    times: dict[int, list[list[float]]] = {exponent: [] for exponent in exponents}
    with open_session() as session:
        session.run(f"SET gpuext.device = {device}; SET gpuext.mode = always;")
        for (i, cell), j in itertools.product(enumerate(cells), range(len(SKEWS))):
            query = f"SELECT FROM matrix_keys_{i} JOIN matrix_uses_{i}_{j} USING (k)"
            results = [join_ms(session, query, algorithm) for algorithm in ALGORITHMS]
            if len({rows for _, rows in results}) > 1:
                sys.exit(f"\nthe algorithms count {results} for {query}")
            times[cell[0]].append([time for time, _ in results])

    print(f"\nproduct: least, median and most ms of {', '.join(ALGORITHMS)} on {device}; sparse's wins over each")
    for exponent, rows in times.items():
        spans = [f"{min(one):.3f} {statistics.median(one):.3f} {max(one):.3f}" for one in zip(*rows, strict=True)]
        wins = [sum(row[-1] < row[other] for row in rows) for other in range(len(ALGORITHMS) - 1)]
        closest = min(row[-1] / row[0] for row in rows)
        print(f"2^{exponent}: {' | '.join(spans)} | {wins} of {len(rows)}; at best {closest:.1f} times hash")
