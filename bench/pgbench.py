"""Runs pgbench, and reads its rate and latencies."""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from server import CORES


@dataclass(frozen=True)
class Outcome:
    rate: float
    latencies: list[float]  # ms, ascending

    def __str__(self) -> str:
        median, high = (self.latencies[int(share * len(self.latencies))] for share in (0.5, 0.99))
        most = self.latencies[-1]
        return f"{self.rate:,.0f} a second; median {median:.2f} ms, 99th percentile {high:.2f}, most {most:.2f}"


class Pgbench:
    """Starts at once.  Each transaction is one of the scripts."""

    def __init__(self, scripts: list[str], clients: int, *options: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        command = ["pgbench", "-n", f"-c{clients}", f"-j{min(clients, max(CORES // 4, 1))}", "--log"]
        for number, script in enumerate(scripts):
            Path(self.folder.name, f"{number}.sql").write_text(script)
            command.append(f"-f{number}.sql")
        command += options
        self.process = subprocess.Popen(command, cwd=self.folder.name, stdout=subprocess.PIPE, encoding="utf-8")

    def finish(self) -> Outcome:
        output = self.process.communicate()[0]
        if self.process.returncode != 0:
            sys.exit(f"pgbench failed:\n{output}")
        with self.folder as folder:
            lines = [line for log in Path(folder).glob("pgbench_log*") for line in log.read_text().splitlines()]
        return Outcome(
            float(re.findall(r"tps = ([\d.]+)", output)[0]), sorted(int(line.split()[2]) / 1000 for line in lines)
        )
