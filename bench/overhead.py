"""What writers and short reads pay for gpuext, against a server without it."""

import os
import re
import statistics
import subprocess
from collections.abc import Callable

from live import prepare_updates, searches
from pgbench import Pgbench
from server import CORES, EVICT, as_server_user, await_idle_service, psql, restart

WRITER_ROUNDS = 16
WRITER_SECONDS = 3
SELECT_ROUNDS = 60

# The benchmark's server and a copy of it.
PORTS = {"data": 5432, "twin": 5433}
LIBRARIES = ("", "gpuext")


def compare_rates(rounds: int, rates_of_round: Callable[[int], dict[str, float]]) -> str:
    """Each round gives a rate for each of the libraries."""
    results = [rates_of_round(number) for number in range(rounds)]
    low, middle, high = statistics.quantiles(rates["gpuext"] / rates[""] for rates in results)
    without, ours = (statistics.median(rates[library] for rates in results) for library in LIBRARIES)
    return (
        f"With gpuext the rate is {middle:.3f} of that without, with quartiles of {low:.3f} and {high:.3f}. "
        f"The medians are {ours:,.0f} and {without:,.0f} a second.\n"
    )


def pin(writer: Pgbench, port: int, core: int) -> None:
    """It shares a core with its backend, as waking another core takes a time that varies widely."""
    find = f"SELECT pid FROM pg_stat_activity WHERE application_name = 'writer{core}' AND query ^@ 'UPDATE'"
    while not (backend := psql(find, port).strip()) and writer.process.poll() is None:
        continue
    for process in (writer.process.pid, int(backend)):
        os.sched_setaffinity(process, {core})


def time_writers(_device: str, scale: float) -> str:
    """Two servers are written at the same time, so that the host's load is the same for both.

    They swap their libraries and their cores.  On the one with gpuext, the background keeps words cached.
    """
    update = prepare_updates(scale)
    warm_up = {"": "SELECT count(*) FROM words", "gpuext": f"SELECT gpuext_prewarm('words'); {searches()[0]}"}
    cores = sorted(os.sched_getaffinity(0))[-2 * max(CORES // 4, 1) :]

    def rates_of_round(number: int) -> dict[str, float]:
        libraries = dict(zip(PORTS.values(), LIBRARIES[:: -1 if number % 2 else 1], strict=True))
        for name, port in PORTS.items():
            restart(f"-p {port} -c shared_preload_libraries={libraries[port]}", name)
            psql(warm_up[libraries[port]], port)
        places = [(list(libraries)[(index + number // 2) % 2], core) for index, core in enumerate(cores)]
        writers = {
            (port, core): Pgbench([update], 1, f"-T{WRITER_SECONDS}", f"port={port} application_name=writer{core}")
            for port, core in places
        }
        for place, writer in writers.items():
            pin(writer, *place)
        rates = dict.fromkeys(LIBRARIES, 0.0)
        for (port, _), writer in writers.items():
            rates[libraries[port]] += writer.finish().rate
        return rates

    as_server_user("pg_ctl", "stop", "--silent", "-D", "data")
    as_server_user("cp", "-a", "data", "twin")
    for name, port in PORTS.items():
        as_server_user("pg_ctl", "start", "--silent", "-D", name, "-l", "server.log", "-o", f"-p {port}")
    findings = compare_rates(WRITER_ROUNDS, rates_of_round)
    as_server_user("pg_ctl", "stop", "--silent", "-D", "twin")
    restart("-c shared_preload_libraries=gpuext")
    return findings


def select_rate(library: str) -> float:
    restart(f"-c shared_preload_libraries={library}")
    psql("SELECT count(*) FROM pgbench_accounts WHERE abalance = 0")
    if library:
        await_idle_service()
    output = subprocess.run(["pgbench", "-nS", "-T1"], check=True, capture_output=True, encoding="utf-8").stdout
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


def time_selects(_device: str, _scale: float) -> str:
    """The two take turns on one core, where no time goes to waking another.

    The cache is emptied first, or each restart would load earlier parts' columns on that core, during the round.
    """

    def rates_of_round(number: int) -> dict[str, float]:
        return {library: select_rate(library) for library in LIBRARIES[:: -1 if number % 2 else 1]}

    psql(EVICT)
    subprocess.run(["pgbench", "-iq"], check=True, capture_output=True)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    findings = compare_rates(SELECT_ROUNDS, rates_of_round)
    os.sched_setaffinity(0, cores)
    restart("-c shared_preload_libraries=gpuext")
    return findings
