"""what each event, at its defaults, adds to Tomcat's CPU time per request under wrk"""

import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import Iterator

from harness.events import record_event
from harness.jdk import chosen_jdks
from harness.workload import Workload

from .. import programs
from ..bpf_cost import program_seconds, program_statistics
from ..cpu_time import thread_seconds
from ..figure import Figure

EVENTS = ("offcpu", "wall", "alloc", "lock", "ttsp")
PROBED_EVENTS = ("alloc", "ttsp")
WARM_UP_SECONDS = 30
# Sampling takes some seconds to settle within its budget.
SETTLE_SECONDS = 5
SECONDS = 10
TRAPS = re.compile(r"([\d,]+) hits of probes in JVMs took ([\d.]+) (\S+)")
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}


def _seconds_per_request(tomcat: Workload) -> tuple[float, float]:
    """Also gives all of Tomcat's CPU time meanwhile."""
    before = thread_seconds([tomcat.pid]), int(tomcat.run("status")["pages"])
    time.sleep(SECONDS)
    used = thread_seconds([tomcat.pid]) - before[0]
    return used / (int(tomcat.run("status")["pages"]) - before[1]), used


def _trap_seconds(event: str, log: str) -> float:
    if event not in PROBED_EVENTS:
        return 0
    traps = TRAPS.search(log)
    assert traps, log
    return float(traps[2]) * UNITS[traps[3]]


def _measure(tomcat: Workload, event: str) -> Iterator[Figure]:
    """Every run of a BPF program counts against Tomcat, also those in wrk's context switches."""
    with record_event(tomcat, event, "-v") as capture:
        time.sleep(SETTLE_SECONDS)
        before = program_seconds(capture.pid), thread_seconds([capture.pid])
        _, used = _seconds_per_request(tomcat)
        in_bpf = program_seconds(capture.pid) - before[0]
        own = thread_seconds([capture.pid]) - before[1]
        result = capture.stop()
    assert result.status == 0, result.stderr
    trapped = _trap_seconds(event, result.stderr) * SECONDS / (SETTLE_SECONDS + SECONDS)
    added = in_bpf + trapped
    yield Figure(f"{event}: BPF and traps", 100 * added / (used - added), "%", aim_below=3)
    yield Figure(f"{event}: mixstack itself", 100 * own / (used - added), "%")


def run() -> Iterator[Figure]:
    jdk = chosen_jdks()[0]
    with tempfile.TemporaryDirectory() as folder, program_statistics(), \
            programs.loaded_tomcat(programs.Setting(jdk, (), 0, Path(folder))) as tomcat:
        time.sleep(WARM_UP_SECONDS)
        alone = []
        for event in EVENTS:
            alone.append(_seconds_per_request(tomcat)[0])
            yield from _measure(tomcat, event)
    yield Figure("a request, with no event", 1e6 * statistics.median(alone), "us")
    yield Figure("its spread between rounds", 100 * (max(alone) / min(alone) - 1), "%")
