"""Runs the suite's scripts on one throw-away server, as pg_regress would."""

import asyncio
import os
from pathlib import Path

from relay import Relay, Statement
from source import Suite, output_of

DATABASE = "regression"
LONGEST_TEST_SECONDS = 600
SETTINGS = {
    "lc_messages": "C",
    "lc_monetary": "C",
    "lc_numeric": "C",
    "lc_time": "C",
    "bytea_output": "hex",
    "timezone_abbreviations": "Default",
}


class Server:
    def __init__(self, sockets: Path, port: int, suite: Suite, folder: Path) -> None:
        self.sockets = sockets
        self.port = port
        self.suite = suite
        self.folder = folder

        # Both psql and the server write files there.
        (folder / "results").mkdir(parents=True)
        (folder / "results").chmod(0o777)
        (folder / "relay").mkdir(0o700)
        (folder / "data").symlink_to(suite.folder / "data")
        self.ask(f"CREATE DATABASE {DATABASE} TEMPLATE template0", "postgres")
        for name, value in SETTINGS.items():
            self.ask(f"ALTER DATABASE {DATABASE} SET {name} = '{value}'")
        self.ask("CREATE SCHEMA gpuext; CREATE EXTENSION gpuext SCHEMA gpuext")

    def ask(self, query: str, database: str = DATABASE) -> str:
        return output_of("psql", "-XqAt", "-h", self.sockets, "-p", str(self.port), "-d", database, "-c", query)

    def device_runs(self) -> int:
        """How many scans and chains have reached a device so far."""
        return sum(map(int, self.ask("SELECT scans + pipelines FROM gpuext.gpuext_stat").split()))

    def environment(self, test: str) -> dict[str, str]:
        """Nothing of the caller's own PG variables may lead psql to another server."""
        return {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {
            "PGHOST": str(self.folder / "relay"),
            "PGPORT": str(self.port),
            "PGUSER": "postgres",
            "PGDATABASE": DATABASE,
            "PGAPPNAME": f"pg_regress/{test}",
            "PGCLIENTENCODING": "UTF8",
            "PGTZ": "America/Los_Angeles",
            "PGDATESTYLE": "Postgres, MDY",
            "PGOPTIONS": "-c intervalstyle=postgres_verbose",
            "PG_ABS_SRCDIR": str(self.suite.folder),
            "PG_ABS_BUILDDIR": str(self.folder),
            "PG_LIBDIR": str(self.suite.libraries),
            "PG_DLSUFFIX": ".so",
            "LC_MESSAGES": "C",
        }

    async def run(self, test: str) -> list[Statement]:
        socket = f".s.PGSQL.{self.port}"
        relay = Relay(self.sockets / socket, self.folder / f"{test}.out")
        async with await asyncio.start_unix_server(relay.serve, self.folder / "relay" / socket):
            with (self.suite.folder / f"sql/{test}.sql").open() as script, relay.output.open("w") as output:
                psql = await asyncio.create_subprocess_exec(
                    *("timeout", str(LONGEST_TEST_SECONDS), "psql", "-Xq"),
                    *("-vHIDE_TABLEAM=on", "-vHIDE_TOAST_COMPRESSION=on"),
                    stdin=script,
                    stdout=output,
                    stderr=output,
                    cwd=self.folder,
                    env=self.environment(test),
                )
                status = await psql.wait()
        if status != 0:
            raise SystemExit(f"not ok - {test}: a crash or a hang on port {self.port}, at {relay.statements[-1].text}")
        return relay.finish()
