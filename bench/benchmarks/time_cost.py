"""what it adds to a recording's CPU time to keep the time of each sample, on Tomcat under wrk"""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Iterator

from harness.events import record_event
from harness.jdk import chosen_jdks
from harness.workload import Workload

from .. import programs
from ..bpf_cost import program_seconds, program_statistics
from ..figure import Figure

EVENTS = ("offcpu", "wall", "alloc", "lock")
WARM_UP_SECONDS = 10
SECONDS = 8
PLAIN, TIMED = "profile.folded", "profile.pb.gz"


def _seconds(tomcat: Workload, event: str, paths: list[Path]) -> dict[str, float]:
    """The captures run side by side. Each costs its process's CPU time, and that of its BPF."""
    with ExitStack() as stack:
        captures = {path.name: stack.enter_context(record_event(tomcat, event, "-f", path))
                    for path in paths}
        before = {name: program_seconds(capture.pid) for name, capture in captures.items()}
        time.sleep(SECONDS)
        seconds = {name: program_seconds(capture.pid) - before[name]
                   for name, capture in captures.items()}
        for name, capture in captures.items():
            assert capture.stop().status == 0 and capture.usage, capture.stderr
            seconds[name] += capture.usage.ru_utime + capture.usage.ru_stime
    return seconds


def run() -> Iterator[Figure]:
    jdk = chosen_jdks()[0]
    with tempfile.TemporaryDirectory() as folder, program_statistics(), \
            programs.loaded_tomcat(programs.Setting(jdk, (), 0, Path(folder))) as tomcat:
        time.sleep(WARM_UP_SECONDS)
        for event in EVENTS:
            # The program that runs first at a context switch takes the cache misses.
            turns = [_seconds(tomcat, event, [Path(folder, name) for name in order])
                     for order in ((PLAIN, TIMED), (TIMED, PLAIN))]
            ratio = sum(turn[TIMED] for turn in turns) / sum(turn[PLAIN] for turn in turns)
            yield Figure(f"{event}: added by times", 100 * (ratio - 1), "%", aim_below=10)
