"""DuckDB, in this process, on all cores, with the same rows in memory."""

import subprocess
import tempfile
from dataclasses import replace

import duckdb
from contenders import Outcome
from meter import Session
from peers import repeat
from queries import RUNS, Query
from server import CORES
from tables import define_table


class DuckDB:
    name = family = "DuckDB"

    def __init__(self) -> None:
        self.database = duckdb.connect(config={"threads": CORES})
        self.database.execute("SET enable_progress_bar = false")
        self.scales: dict[str, float] = {}

    def copy(self, name: str, columns: str, source: str, scale: float) -> None:
        """The source is what follows COPY's FROM."""
        self.database.execute(f"CREATE OR REPLACE TABLE {name} ({columns}); COPY {name} FROM {source}")
        self.scales[name] = scale

    def load(self, name: str, scale: float) -> None:
        table = define_table(name, scale)
        with tempfile.NamedTemporaryFile() as file:
            subprocess.run(table.source, shell=True, check=True, stdout=file)
            self.copy(name, table.columns, f"'{file.name}' (FORMAT csv, DELIMITER '\t', QUOTE '', HEADER false)", scale)

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        if query.prepare and not query.duckdb_sql:
            return None
        for table in query.tables:
            if self.scales.get(table) != scale:
                self.load(table, scale)
        statements = replace(query, sql=query.duckdb_sql or query.sql).statements(RUNS)
        if query.warms_peers:
            self.database.execute(statements[0]).fetchall()
        return repeat(lambda run: self.database.execute(statements[run]).fetchall(), meter)
