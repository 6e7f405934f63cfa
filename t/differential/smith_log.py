"""Judges a run of scripts/smith by the server's log and gpuext's views.

The arguments are the log, in JSON, and the number of statements that SQLsmith was to run.
"""

import json
import re
import sys
from collections import Counter

from session import FIELD, Session
from trial import TIMED_OUT, device_failures, device_nodes

APPLICATION = "sqlsmith::dut"  # it reads the catalog under another name
INTERNAL_ERROR, SYSTEM_ERROR = "XX", "58"
CRASH = re.compile(r"terminated by (signal|exception)|terminating any other active server processes")
LEAST_DEVICE_SHARE = 0.1
SAMPLES = 20


def stock_raises(session, statement, message):
    """Samples differ from run to run, and with them the values that a message names."""
    settings = "SET LOCAL ROLE smith; SET LOCAL gpuext.mode = off; SET LOCAL statement_timeout = '5s'"
    unsampled = re.sub(r"tablesample \w+ \([\d.]+\)", "", statement)
    attempts = [unsampled] + [statement] * (SAMPLES if unsampled != statement else 0)
    answers = (session.ask(f"BEGIN; {settings};\n{attempt}\n;\nROLLBACK") for attempt in attempts)
    return any(re.sub(r"-?\d+", "", message) in re.sub(r"-?\d+", "", answer.messages) for answer in answers)


def read_log(path, session):
    """Returns counts of the statements, and descriptions of the faults."""
    counts, faults = Counter(), []
    with open(path, encoding="utf-8", errors="replace") as log:
        for entry in map(json.loads, log):
            message, sqlstate = entry.get("message", ""), entry.get("state_code", "")
            statement = entry.get("statement", "")
            is_smiths = entry.get("application_name") == APPLICATION
            if is_smiths and message.startswith("duration:"):
                counts["succeeded"] += 1
                counts["on the device"] += bool(nodes := device_nodes(message))
                counts.update(nodes)
            elif entry["error_severity"] == "PANIC" or CRASH.search(message) or device_failures(message):
                faults.append(f"{message}\n{entry.get('detail', statement)}")
            elif is_smiths and entry["error_severity"] in ("ERROR", "FATAL"):
                counts["timed out" if sqlstate == TIMED_OUT else "failed"] += 1
                if sqlstate.startswith((INTERNAL_ERROR, SYSTEM_ERROR)):
                    counts["internal"] += 1
                    if not stock_raises(session, statement, message):
                        faults.append(f"{sqlstate} {message}\n{statement}")
    return counts, faults


def main():
    wanted = int(sys.argv[2])
    with Session() as session:
        runs, failures = session.rows("SELECT sum(scans + pipelines), sum(failures) FROM gpuext_stat")[0].split(FIELD)
        restarts = session.rows("SELECT max(service_restarts) FROM gpuext_devices")[0]
        counts, faults = read_log(sys.argv[1], session)
    for fault in faults:
        print(*(f"# {line}" for line in fault.splitlines()), "#", sep="\n")
    print(f"# {wanted} statements: {counts['failed']} raised an error, and {counts['timed out']} took over a second")
    print(f"# {counts['internal']} errors were internal ones, and were tried again with gpuext off")
    nodes = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()) if name.startswith("Gpu"))
    print(f"# {counts['on the device']} ran to their end with a node on the device: {nodes}")
    print(f"# {runs} device runs, with rescans; {failures} failed requests; {restarts} restarts of the service")
    checks = {
        "every statement ran": counts["succeeded"] + counts["failed"] + counts["timed out"] >= wanted,
        "no crash, failed device or internal error of gpuext's": not faults,
        "the service was never restarted": restarts == "0",
        "enough statements reach the device": counts["on the device"] >= LEAST_DEVICE_SHARE * wanted,
    }
    for name, passed in checks.items():
        print(f"{'ok' if passed else 'not ok'} - {name}")
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
