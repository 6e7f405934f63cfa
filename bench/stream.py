"""NEXMark-style queries over bids: resident on the device, and streamed from a table that cannot be cached."""

import statistics
import sys

from contenders import TUNED
from server import Table, generator, make_tables, psql, timed

COLUMNS = "auction int, bidder int, price int, bid_at timestamptz"
SLICE = "date_bin('2 seconds', bid_at, '2024-01-01 00:00+00')"
QUERIES = {
    "map": "SELECT auction, bidder, 0.908 * price, bid_at FROM {table} OFFSET {last}",
    "selection": "SELECT auction, price FROM {table} WHERE auction % 123 = 0",
    "tumbling": "SELECT date_bin('10 seconds', bid_at, '2024-01-01 00:00+00'), count(*), max(price)"
    " FROM {table} GROUP BY 1",
    "hopping": f"SELECT {SLICE} - hop * interval '2 seconds', count(*), max(price)"
    " FROM {table}, generate_series(0, 4) hop GROUP BY 1",
}
STOCK_RUNS = 1
STREAMED_RUNS = 3
RESIDENT_RUNS = 9


def time_query(settings: str, query: str, runs: int, on_device: bool) -> tuple[float, list[str]]:
    """The median milliseconds, and the rows in order.  A device gets one more run first."""
    first = f"SET gpuext.compile = wait; {query} \\g /dev/null\nRESET gpuext.compile;" if on_device else ""
    plan, times, answers = timed(f"{settings} {first}", [query] * runs)
    if ("GpuScan" in plan) != on_device:
        sys.exit(f"\nthe wrong plan:\n{plan}")
    return statistics.median(times), sorted(answers[0].splitlines())


def time_streams(device: str, scale: float) -> None:
    source = generator("bids", scale)
    make_tables([Table("bids", COLUMNS, source), Table("fresh_bids", COLUMNS, source, is_cacheable=False)])
    rows = int(psql("SELECT gpuext_prewarm('bids')"))
    chosen = f"SET gpuext.device = {device}; SET gpuext.mode = always;"

    print(f"\n{rows:,} bids on {device}: ms, and millions of rows a second")
    print(f"{'':12}{'stock tuned':>20}{'streamed':>20}{'resident':>20}")
    for name, form in QUERIES.items():
        cached, fresh = (form.format(table=table, last=rows - 1) for table in ("bids", "fresh_bids"))
        results = [
            time_query(TUNED, cached, STOCK_RUNS, False),
            time_query(chosen, fresh, STREAMED_RUNS, True),
            time_query(chosen, cached, RESIDENT_RUNS, True),
        ]
        if len({tuple(result[1]) for result in results}) != 1:
            sys.exit(f"\nthe answers to {name} differ")
        cells = [f"{result[0]:.2f} / {rows / result[0] / 1000:.1f}" for result in results]
        print(f"{name:12}" + "".join(f"{cell:>20}" for cell in cells), flush=True)
