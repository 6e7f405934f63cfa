"""Joules for each benchmark query, and the GPU's power awake and asleep."""

import time

from capped import grouped_queries
from fuzzy import BATCH, BATCH_SLICE, DEDUPE, DEDUPE_SLICE
from meter import Session, Usage, open_session
from queries import Query, for_tables
from server import set_limit

IDLE_SECONDS = 2
DOZING_SECONDS = 8

# Stock PostgreSQL gets a part of these: the statement that makes it, the query on it, and the share's inverse.
SLICES = {
    "fuzzy_batch": (
        f"SELECT * FROM words WHERE id % {BATCH_SLICE} = 0",
        BATCH.format(words="slice", terms="{argument}"),
        BATCH_SLICE,
    ),
    "fuzzy_dedupe": (
        f"SELECT * FROM dictionary WHERE id % {DEDUPE_SLICE * 10} = 0",
        DEDUPE.format("slice", "dictionary", "entry"),
        DEDUPE_SLICE * 10,
    ),
}


def loop_query(session: Session, query: Query, sql: str, is_stock: bool) -> Usage:
    arguments = query.arguments()[:3]
    session.run("DEALLOCATE ALL;" + "".join(query.prepare.format(run=i, argument=a) for i, a in enumerate(arguments)))
    statements = [sql.format(run=run, argument=argument) for run, argument in enumerate(arguments)]
    if is_stock:
        return session.loop(statements, 1000)
    session.run(f"SET gpuext.compile = wait; {statements[0]} \\g /dev/null\nRESET gpuext.compile;")
    if query.node not in session.run(f"EXPLAIN {statements[0]};"):
        raise SystemExit(f"not offloaded: {statements[0]}")
    return session.loop(statements, session.times(statements[:1])[0])


def measure_stock(session: Session, name: str, query: Query) -> Usage:
    source, sql, factor = SLICES.get(name, ("", query.sql, 1))
    session.run("SET gpuext.mode = off;")
    session.run(f"CREATE TABLE slice AS {source}; VACUUM ANALYZE slice;" if source else "")
    session.run(f"CREATE INDEX for_joules ON {query.stock_index};" if query.stock_index else "")
    usage = loop_query(session, query, sql, True)
    session.run("DROP TABLE IF EXISTS slice; DROP INDEX IF EXISTS for_joules; RESET gpuext.mode;")
    return Usage(usage.milliseconds * factor, usage.gpu_watts, usage.host_watts)


def measure_joules(_device: str, scale: float) -> None:
    def cells(usage: Usage) -> str:
        parts = (usage.milliseconds * watts / 1000 for watts in (1000, usage.gpu_watts, usage.host_watts))
        return "".join(f"{part:14,.3f}" for part in parts)

    groups = grouped_queries(scale)
    print("\nfor stock PostgreSQL and then gpuext: ms, the GPU's joules (measured) and the host's (estimated)")
    with open_session() as session:
        session.run("SET client_min_messages = warning; SET maintenance_work_mem = '1GB';")
        for name, query in (item for queries in groups for item in queries.items()):
            session.run(for_tables("gpuext_prewarm", query))
            ours = loop_query(session, query, query.sql, False)
            print(f"{name:14}{cells(measure_stock(session, name, query))}{cells(ours)}", flush=True)


def measure_sleep(device: str, scale: float) -> None:
    if device != "cuda":
        print("sleep: there is no GPU to release")
        return
    query = grouped_queries(scale)[0]["fuzzy_top10"]
    statement = query.sql.format(argument=query.arguments()[0])
    set_limit("gpuext.gpu_idle_time", f"{IDLE_SECONDS + 2}s")
    with open_session() as session:
        session.run(f"{for_tables('gpuext_prewarm', query)}{statement};")
        awake = session.idle_gpu_watts()
        time.sleep(IDLE_SECONDS + DOZING_SECONDS)
        print(f"\nsleep: the GPU draws {awake:.0f} W awake and idle, and {session.idle_gpu_watts():.0f} W asleep")
        for setting in ("auto", "cuda"):
            session.run(f"SET gpuext.device = {setting};")
            times = session.times([statement] * 3)
            state = session.run("SELECT state FROM gpuext_meter('cuda:0');").strip()
            print(f"sleep: with gpuext.device = {setting}, fuzzy_top10 then takes {times} ms, and the GPU is {state}")
    set_limit("gpuext.gpu_idle_time", "0")
