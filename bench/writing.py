"""Writing a device's large result, beside the floor: PostgreSQL writing the same rows from a table."""

import statistics

from meter import open_session
from queries import SLOW_RUNS
from report import figure, markdown
from tables import for_tables, make_missing_tables

TABLES = ("customer", "orders")
JOIN = "SELECT o_id, c_nation FROM customer JOIN orders ON o_cust = c_id"
WRITES = {
    "CREATE TABLE AS": "CREATE TABLE written AS {}",
    "INSERT": "INSERT INTO target {}",
    "COPY TO": "COPY ({}) TO '/dev/null'",
}


def time_writing(device: str, scale: float) -> str:
    make_missing_tables(TABLES, scale)
    sources = {
        "gpuext": (f"SET gpuext.mode = auto; SET gpuext.device = {device};", JOIN),
        "Floor": ("SET gpuext.mode = off;", "TABLE joined"),
        "Stock": ("SET gpuext.mode = off;", JOIN),
    }
    rows = []
    with open_session() as session:
        session.run(for_tables("gpuext_prewarm", TABLES))
        session.run(f"CREATE TABLE joined AS {JOIN}; VACUUM ANALYZE joined; CREATE TABLE target (LIKE joined);")
        for name, write in WRITES.items():
            times: dict[str, list[float]] = {source: [] for source in sources}
            for _ in range(SLOW_RUNS):
                for source, (settings, query) in sources.items():
                    session.run(f"{settings} BEGIN;")
                    times[source] += session.times([write.format(query)])
                    session.run("ROLLBACK; TRUNCATE target;")
            rows.append([f"`{name}`", *(figure(statistics.median(each)) for each in times.values())])
        session.run("DROP TABLE joined, target;")
    return "\n" + markdown(["Statement", *sources], rows)
