"""The benchmark's queries with gpuext.gpu_memory at a quarter of what their tables take on the GPU."""

import json
import statistics
import sys
from dataclasses import replace

from fuzzy import BATCH, DEDUPE, make_dictionary, make_terms
from queries import COLUMNS, QUERIES, Query, for_tables, make_missing_tables
from server import psql, set_limit, timed

SHARE = 4
RUNS = 3
SHARING_RUNS = 25
SHARING = {
    "the GPU alone": "SET gpuext.cpu_help = off;",
    "both": "",
    "the cpu device alone": "SET gpuext.device = cpu;",
}
MEGABYTE = 1 << 20


def run(query: Query, arguments: list[str], settings: str = "", runs: int = RUNS) -> tuple[float, list[list[str]], str]:
    """The median time after a run that warms, the answers, and what the Gpu nodes did."""
    statements = [query.sql.format(run=run, argument=arguments[run % RUNS]) for run in range(runs)]
    script = settings + "".join(query.prepare.format(run=run, argument=arguments[run]) for run in range(RUNS))
    script += f"SET gpuext.compile = wait; EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {statements[0]};\n\\echo ---\n"
    plan, times, answers = timed(script, statements)
    nodes, notes = [json.loads(plan.split("---")[0])[0]["Plan"]], []
    for node in nodes:
        nodes += node.get("Plans", [])
        shown = ("Runs", "Partitions", "Rows in Host Memory", "Work in Host Memory", "Share of CPU Helpers", "Fallback")
        notes += [f"{key}: {node[key]}" for key in shown if key in node]
    notes += [] if query.node in plan else ["Fallback: the plan is stock"]
    return statistics.median(times), [sorted(answer.split("\n")) for answer in answers], ", ".join(notes)


def gpu_megabytes(query: Query) -> int:
    """Of the columns alone, before anything is derived from them."""
    psql(for_tables("gpuext_evict", query) + for_tables("gpuext_prewarm", query))
    tables = ",".join(query.tables)
    size = psql(f"SELECT sum(gpu_bytes) FROM gpuext_cache WHERE relation = ANY ('{{{tables}}}'::regclass[])")
    return int(size) // MEGABYTE


def time_capped(device: str, scale: float) -> None:
    if device != "cuda":
        print("capped: there is no GPU to cap")
        return
    make_missing_tables(COLUMNS, scale)
    make_dictionary(scale)
    terms = make_terms("capped_terms", "latin", (3, 20), RUNS)
    joins = {
        "fuzzy_batch": Query(
            BATCH.format(words="words", terms="{argument}"), ("words",), "GpuFuzzyJoin", lambda: terms
        ),
        "fuzzy_dedupe": Query(DEDUPE.format("dictionary", "dictionary", "entry"), ("dictionary",), "GpuFuzzyJoin"),
    }
    chosen = {name: query for name, query in (QUERIES | joins).items() if name != "lookup_param"}
    groups: dict[tuple[str, ...], dict[str, Query]] = {}
    for name, query in chosen.items():
        arguments = query.arguments()
        groups.setdefault(query.tables, {})[name] = replace(query, arguments=arguments.copy)

    sizes: dict[tuple[str, ...], int] = {}
    whole: dict[str, tuple[float, list[list[str]], str]] = {}
    for tables, queries in groups.items():
        sizes[tables] = gpu_megabytes(next(iter(queries.values())))
        whole |= {name: run(query, query.arguments()) for name, query in queries.items()}

    print(f"\n{'':14}{'data, MB':>10}{'cap, MB':>10}{'whole, ms':>12}{'capped, ms':>12}")
    wrong = []
    for tables, queries in groups.items():
        cap = max(sizes[tables] // SHARE, 1)
        set_limit("gpuext.gpu_memory", f"{cap}MB")
        psql(for_tables("gpuext_prewarm", next(iter(queries.values()))))
        for name, query in queries.items():
            milliseconds, answers, notes = run(query, query.arguments())
            print(f"{name:14}{sizes[tables]:10}{cap:10}{whole[name][0]:12.2f}{milliseconds:12.2f}  {notes}", flush=True)
            is_right = query.is_right("\n".join(answers[0])) if query.is_right else answers == whole[name][1]
            wrong += [name] if not is_right or "Fallback" in notes else []
            for who, settings in SHARING.items() if name == "star" else []:
                milliseconds, answers, notes = run(query, query.arguments(), settings, SHARING_RUNS)
                print(f"{name}: {who}, {milliseconds:.2f} ms  {notes}", flush=True)
                wrong += [f"{name} by {who}"] if any(answer != whole[name][1][0] for answer in answers) else []
    set_limit("gpuext.gpu_memory", "-1")
    if wrong:
        sys.exit(f"capped: wrong, or not on the device: {', '.join(wrong)}")
