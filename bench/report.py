"""Writes the results as tables."""

import csv
import math
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from compare import Result
from limits import card_bytes_per_ms

OURS = ("auto", "cpu", "cuda")


def figure(value: float) -> str:
    """Three significant digits, or all before the point."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}" if value > 0 else "0"


def markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def by_contender(results: Sequence[Result], cell: Callable[[Result], str]) -> str:
    queries = dict.fromkeys(result.query for result in results)
    contenders = dict.fromkeys(result.contender for result in results)
    cells = {(r.query, r.contender): cell(r) + r.marks for r in results}
    return markdown(["Query", *contenders], [[q, *(cells.get((q, c), "") for c in contenders)] for q in queries])


def joules(result: Result) -> str:
    usage = result.usage
    return " + ".join(figure(watts * usage.milliseconds / 1000) for watts in (usage.gpu_watts, usage.host_watts))


def leads(results: Sequence[Result], ours: str) -> str:
    """How many times longer the best of the others takes."""
    times = {(result.query, result.contender): result.usage.milliseconds for result in results}
    rows = []
    for query in (query for query, contender in times if contender == ours):
        others = [(time, c) for (q, c), time in times.items() if q == query and not c.startswith(OURS)]
        rows += [[query, name, figure(time / times[query, ours])] for time, name in sorted(others)[:1]]
    return markdown(["Query", "Best of the others", f"Its time over that of {ours}"], rows)


def limits(results: Sequence[Result], ours: str, device: str) -> str:
    """Without a GPU there is no limit to compare with, but the parts are given."""
    rate = card_bytes_per_ms() if device == "cuda" else 0
    rows = []
    for result in results:
        if not (parts := result.parts):
            continue
        rest = result.usage.milliseconds - parts.planning_ms - parts.device_ms
        limit = [figure(parts.size / rate), figure(parts.device_ms * rate / parts.size)] if rate else ["", ""]
        times = [f"{time:.2f}" for time in (parts.device_ms, parts.planning_ms, rest)]
        rows.append([result.query, figure(parts.size / 1e6), *limit, *times])
    card = f"The card's memory moves {rate / 1e6:,.0f} GB/s." if rate else "There is no GPU, and so no limit."
    head = ["Query", "MB", "Limit", "Times the limit", "Device", "Planning", "Rest"]
    return f"Where the milliseconds of {ours} go.  {card}\n\n{markdown(head, rows)}"


def write_tables(
    results: Sequence[Result], scale: float, ours: str, device: str, folder: Path, summary: str = ""
) -> str:
    """Returns the tables."""
    whole = [result for result in results if result.scale == scale]
    text = (
        f"Milliseconds.  Those with * are scaled up from a slice.  For those with †, the planner chose PostgreSQL.\n"
        f"Those with ‡ were cut off by the time limit.\n\n"
        f"{by_contender(whole, lambda result: figure(result.usage.milliseconds))}\n"
        f"Joules: the GPU's, measured, + the host's, estimated.\n\n{by_contender(whole, joules)}\n"
        f"{leads(whole, ours)}\n{limits(whole, ours, device)}{summary}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.md").write_text(text)
    with (folder / "results.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        marks = ["factor", "was_kept", "was_cut_off"]
        rows.writerow(["query", "contender", "scale", *marks, "ms", "measured_gpu_watts", "estimated_host_watts"])
        for r in results:
            rows.writerow([r.query, r.contender, r.scale, r.factor, r.was_kept, r.was_cut_off, *vars(r.usage).values()])
    return text


def write_charts(results: Sequence[Result], scale: float, folder: Path) -> None:
    if find_spec("matplotlib"):
        from charts import draw_charts

        draw_charts(results, scale, folder)
    print(f"The results are in {folder}.", flush=True)
