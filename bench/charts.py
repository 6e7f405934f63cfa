"""Draws the results: time, joules, and growth with size."""

from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib
from compare import Result
from matplotlib.figure import Figure

# Each contender's label, colour and marker.  A cold run's marker is hollow.
STYLES = {
    "stock": ("PostgreSQL", "#999999", "s"),
    "stock tuned": ("PostgreSQL, tuned", "#333333", "s"),
    "DuckDB": ("DuckDB", "#e69f00", "D"),
    "RapidFuzz": ("RapidFuzz", "#cc79a7", "v"),
    "SymScan": ("SymScan", "#d55e00", "P"),
    "cpu cold": ("gpuext, cpu device, cold", "#0072b2", "^"),
    "cpu warm": ("gpuext, cpu device", "#0072b2", "^"),
    "cuda cold": ("gpuext, GPU, cold", "#009e73", "o"),
    "cuda warm": ("gpuext, GPU", "#009e73", "o"),
    "cpu always": ("gpuext, always the cpu device", "#0072b2", "^"),
    "auto warm": ("gpuext", "#009e73", "o"),
}


def style(contender: str) -> dict[str, str]:
    label, colour, marker = STYLES[contender]
    return {"label": label, "color": colour, "marker": marker, "fillstyle": "none" if "cold" in contender else "full"}


def save(figure: Figure, path: Path) -> None:
    handles = {
        label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpuext"}):
        figure.savefig(path, metadata={"Date": None})


def draw_queries(results: Sequence[Result], value: Callable[[Result], float], label: str, path: Path) -> None:
    queries = list(dict.fromkeys(result.query for result in results))
    figure = Figure(figsize=(9, 1.4 + 0.32 * len(queries)), layout="constrained")
    axes = figure.subplots()
    for contender in STYLES:
        if own := [result for result in results if result.contender == contender]:
            axes.plot([value(r) for r in own], [queries.index(r.query) for r in own], ls="", ms=8, **style(contender))
    axes.set(xscale="log", xlabel=label, yticks=range(len(queries)), yticklabels=queries)
    axes.invert_yaxis()
    axes.grid(color="#e5e5e5")
    save(figure, path)


def draw_growth(results: Sequence[Result], scale: float, path: Path) -> None:
    smaller = [result for result in results if result.scale < scale]
    queries = list(dict.fromkeys(result.query for result in smaller))
    figure = Figure(figsize=(max(2.6 * len(queries), 9), 3.6), layout="constrained")
    for axes, query in zip(figure.subplots(1, len(queries), squeeze=False)[0], queries, strict=True):
        for contender in dict.fromkeys(result.contender for result in smaller if result.query == query):
            own = [result for result in results if (result.query, result.contender) == (query, contender)]
            axes.plot([r.scale for r in own], [r.usage.milliseconds for r in own], **style(contender))
        axes.set(xscale="log", yscale="log", title=query, xlabel="scale")
        axes.grid(color="#e5e5e5")
    figure.supylabel("milliseconds")
    save(figure, path)


def is_shown(result: Result) -> bool:
    """A device's marker must not stand for PostgreSQL's work."""
    return not result.was_kept or result.contender.startswith("auto")


def draw_charts(results: Sequence[Result], scale: float, folder: Path) -> None:
    if whole := [result for result in results if result.scale == scale and not result.was_cut_off and is_shown(result)]:
        draw_queries(whole, lambda result: result.usage.milliseconds, "milliseconds", folder / "time.svg")
        label = "joules: the GPU's measured, the host's estimated"
        draw_queries(whole, lambda result: result.usage.joules, label, folder / "joules.svg")
    if any(result.scale < scale for result in results):
        draw_growth(results, scale, folder / "growth.svg")
