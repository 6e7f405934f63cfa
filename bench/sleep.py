"""The GPU's power awake and asleep, and what a search then takes."""

import time

from meter import open_session
from queries import QUERIES
from report import figure
from server import set_limit
from tables import for_tables, make_missing_tables

IDLE_SECONDS = 2
DOZING_SECONDS = 8


def measure_sleep(device: str, scale: float) -> str | None:
    if device != "cuda":
        print("sleep: there is no GPU to release")
        return None
    make_missing_tables(["words"], scale)
    (statement,) = QUERIES["fuzzy_top10"].statements(1)
    set_limit("gpuext.gpu_idle_time", f"{IDLE_SECONDS + 2}s")
    with open_session() as session:
        session.run(f"{for_tables('gpuext_prewarm', ['words'])}{statement};")
        awake = session.idle_gpu_watts()
        time.sleep(IDLE_SECONDS + DOZING_SECONDS)
        findings = (
            f"The GPU draws {awake:.0f} W awake and idle, and {session.idle_gpu_watts():.0f} W once it is released.\n"
        )
        for setting in ("auto", "cuda"):
            session.run(f"SET gpuext.device = {setting};")
            times = ", ".join(map(figure, session.times([statement] * 3)))
            state = session.run("SELECT state FROM gpuext_meter('cuda:0');").strip()
            findings += (
                f"Under `gpuext.device = {setting}` three searches then take {times} ms, and the GPU is {state}.\n"
            )
    set_limit("gpuext.gpu_idle_time", "0")
    return findings
