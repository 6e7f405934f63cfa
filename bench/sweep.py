"""Joins a table of unique keys to one of skewed references to them, over a range of sizes and skews."""

import statistics
import sys

from server import Table, generator, make_tables, psql

LARGER_ROWS = 10_000_000
RATIOS = [(100, 1), (10, 1), (1, 1), (1, 10), (1, 100)]
SKEWS = [0.0, 0.5, 1.0]
ALGORITHMS = ["hash", "partitioned"]
RUNS = 3


def device_ms(query: str, settings: str, runs: int = RUNS) -> float:
    """The median time that the service works on a query, after a first run."""
    clock = "SELECT sum(device_time) FROM gpuext_stat;"
    script = f"{settings}\n" + f"{query} \\g /dev/null\n{clock}\n" * (runs + 1)
    readings = [float(line) for line in psql(script).split()]
    return statistics.median(after - before for before, after in zip(readings, readings[1:], strict=False))


def sweep_joins(device: str, scale: float) -> None:
    sizes = [tuple(int(LARGER_ROWS * scale * part / max(ratio)) for part in ratio) for ratio in RATIOS]
    tables = [Table(f"keys_{keys}", "k int", f"seq {keys}") for keys in {keys for keys, _ in sizes}]
    for keys, rows in sizes:
        for i, skew in enumerate(SKEWS):
            tables.append(Table(f"uses_{keys}_{rows}_{i}", "k int", generator("zipf", rows, keys, skew)))
    make_tables(tables)

    print(f"\nDevice ms on {device}, {' / '.join(ALGORITHMS)}")
    print(f"{'keys':>10}{'references':>12}" + "".join(f"{f'Zipf {skew}':>18}" for skew in SKEWS))
    settings = f"SET gpuext.device = {device}; SET gpuext.mode = always;"
    for keys, rows in sizes:
        print(f"{keys:10,}{rows:12,}", end="")
        for i in range(len(SKEWS)):
            query = f"SELECT 'last' FROM keys_{keys} JOIN uses_{keys}_{rows}_{i} USING (k) OFFSET {rows - 1}"
            answer = psql(f"{settings} EXPLAIN {query}; {query}")
            if "GpuHashJoin" not in answer or answer.split().count("last") != 1:
                sys.exit(f"\nexpected {rows} rows from a GpuHashJoin:\n{answer}")
            times = [device_ms(query, f"{settings} SET gpuext.join_algorithm = {name};") for name in ALGORITHMS]
            print(f"{' / '.join(f'{time:.2f}' for time in times):>18}", end="", flush=True)
        print()
