"""Writes results into the manual, between two marks that name them."""

import argparse
import re
import shutil
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from compare import Result
from contenders import TUNED_STOCK
from meter import SECONDS
from report import OURS, figure, joules, markdown
from server import CORES, psql

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "benchmarks.md"
CHARTS = ("tpch",)

# Of a longer suite, the table has only the queries with the least lead.
MOST_ROWS = 22


def describe_machine(device: str, scale: float, peers: Iterable[str] = ()) -> str:
    card = psql("SELECT model FROM gpuext_devices WHERE device = 'cuda:0'").strip()
    where = f"an {card} with {CORES} cores" if device == "cuda" else f"the cpu device with {CORES} cores, and no GPU"
    programs = [f"PostgreSQL {psql('SHOW server_version').split()[0]}"]
    programs += [f"{peer} {version(peer)}" for peer in peers]
    scaled = f", at `--scale {scale:g}`" if scale != 1 else ""
    return f"Measured on {where}{scaled}, with {', '.join(programs)}, in loops of {SECONDS:g} s."


def table(results: Sequence[Result], ours: str) -> str:
    cells = {(result.query, result.contender): result for result in results}
    others = list(dict.fromkeys(r.contender for r in results if not r.contender.startswith(OURS)))
    has_stock = TUNED_STOCK in others
    rows = {}
    for own in (result for result in results if result.contender == ours):
        rivals = [cells.get((own.query, other)) for other in others]
        best = min((rival for rival in rivals if rival), key=lambda rival: rival.usage.milliseconds, default=own)
        lead = best.usage.milliseconds / own.usage.milliseconds
        times = [figure(each.usage.milliseconds) + each.marks if each else "" for each in (*rivals, own)]
        parts = [f"{own.parts.device_ms:.2f}", f"{own.parts.planning_ms:.2f}"] if own.parts else ["", ""]
        stock = cells.get((own.query, TUNED_STOCK))
        energies = [joules(stock) if stock else ""] * has_stock + [joules(best), joules(own)]
        rows[own.query] = lead, [own.query, *times, figure(lead), *parts, *energies]
    shown = list(rows.values()) if len(rows) <= MOST_ROWS else sorted(rows.values())[:MOST_ROWS]
    head = ["Query", *others, "gpuext", "Times faster than the best", "Device", "Planning"]
    head += [*["Joules of stock tuned"] * has_stock, "Joules of the best", "Joules of gpuext"]
    note = f"These are the {MOST_ROWS} of its {len(rows)} queries with the least lead.\n\n" * (len(rows) > MOST_ROWS)
    return note + markdown(head, [row for _, row in shown])


def write_block(name: str, block: str) -> None:
    marked = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    text, count = marked.subn(lambda _: block, PAGE.read_text())
    if count != 1:
        raise SystemExit(f"{PAGE} has no place for {name}")
    PAGE.write_text(text)


def publish_findings(name: str, findings: str, options: argparse.Namespace, device: str) -> None:
    """They are printed, and go into the manual if that is asked for."""
    print(f"\n{name}:\n{findings}", flush=True)
    if options.docs:
        write_block(name, f"{describe_machine(device, options.scale)}\n{findings}")


def publish(name: str, results: Sequence[Result], ours: str, device: str, summary: str, folder: Path) -> None:
    peers = dict.fromkeys(r.contender for r in results if not r.contender.startswith((*OURS, "stock")))
    write_block(name, f"{describe_machine(device, results[0].scale, peers)}{summary}\n{table(results, ours)}")
    if name in CHARTS and (folder / "time.svg").exists():
        shutil.copyfile(folder / "time.svg", DOCS / f"{name}.svg")
