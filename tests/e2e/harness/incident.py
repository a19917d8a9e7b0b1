"""A daemon with a history in which much has gone wrong, for the tests of its page."""

from __future__ import annotations

import shutil
import signal
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from . import http, mixstack
from .daemon import Daemon, fill_store
from .jdk import Jdk
from .workload import WORKLOADS, Workload, start_java

TOKEN = "correct-horse"
HOSTILE = '<img src=x a="'  # a process's name has 15 bytes
ZONE = "IST-5:30"
DAY_MS = 86_400_000
SPIN_MS, BURN_MS = 600, 300
JVM_FLAGS = {"Spin": (), "Pausing": (), "Waiting": (),
             "Swelling": ("-Dstory=buffers", "-Xmx32m", "-XX:MaxDirectMemorySize=4g")}
CAPTURE = "[capture]\nevents = lock\nwindow = 500ms\n"
WATCHES = """
[memory]
period = 200ms
[leak_watch]
enabled = yes
growth = 16m
period = 1.2s
report = 1s
"""

Range = tuple[int, int]  # in Unix milliseconds


@dataclass
class Incident:
    """In `early`, Spin spins, the hostile process burns in run_spin, Pausing collects, Waiting
    contends and Swelling leaks. No daemon runs in `gap`. In `late`, the hostile one burns in
    run_clock.

    Before all that, two made-up services idle along with a `spike` of 0.65 cores, and a minute is
    `untimed`. Yesterday at the time of `early`, there was only the function `yesterday`."""
    daemon: Daemon
    address: str
    pids: dict[str, int]
    early: Range
    gap: Range
    late: Range
    spike: Range
    untimed: Range
    collection: Range
    waited_seconds: float
    leaked_bytes: int

    @property
    def whole(self) -> Range:
        return self.early[0], self.late[1]

    def share(self, ms: float) -> float:
        return (ms - self.early[0]) / (self.late[1] - self.early[0])


def _now_ms() -> int:
    return time.time_ns() // 10**6


def _fill_past(folder: Path, now_ms: int) -> tuple[Range, Range]:
    def fill(name: str, start: int, count: int, window: str, samples: int, *,
             timed: bool = True) -> None:
        (folder / name).write_text(f"main;{name} 1\n")
        fill_store(folder / "store", folder / name, start, count, window=window, samples=samples,
                   timed=timed, services=2)

    hour = (now_ms // 3_600_000 - 2) * 3600
    fill("yesterday", (now_ms - DAY_MS) // 1000 - 1, 1, "5m", 600)
    fill("untimed", hour - 600, 1, "1m", 120, timed=False)
    fill("calm", hour, 2, "50s", 100)
    fill("spike", hour + 100, 1, "12s", 156)
    fill("calm", hour + 112, 2, "50s", 100)
    return (1000 * (hour + 100), 1000 * (hour + 112)), (1000 * (hour - 600), 1000 * (hour - 540))


def _has_found_leak(daemon: Daemon) -> bool | None:
    reports = http.get(daemon.socket, "/timeline?since=10m").json["leak_reports"]
    return any(finding["verdict"] == "growing" and "keepBuffer" in str(finding["site"])
               for report in reports for finding in report["findings"]) or None


@contextmanager
def stage_incident(folder: Path, jdk: Jdk) -> Iterator[Incident]:
    def start_daemon() -> Daemon:
        pids = ",".join(str(process.pid) for process in processes.values())
        daemon = running.enter_context(Daemon(
            folder, "-p", pids, config=config + WATCHES,
            program=("env", f"TZ={ZONE}", mixstack.BINARY)))
        since = _now_ms()
        daemon.wait_for("a reading of each JVM", lambda: sum(
            bool(jvm["memory"]) for jvm in http.get(daemon.socket, f"/jvms?since={since - 1}")
            .json["jvms"]) == len(JVM_FLAGS) or None)
        daemon.wait_for_windows()
        return daemon

    def recorded(daemon: Daemon, since: int, until: int) -> Range:
        total = http.get(daemon.socket, f"/timeline?since={since}&until={until}").json["total"]
        return total["start_ms"], total["end_ms"]

    port, begun = http.free_port(), _now_ms()
    config = f"{CAPTURE}[http]\nlisten = {port}\ntoken = {TOKEN}\n"
    spike, untimed = _fill_past(folder, begun)
    shutil.copy(WORKLOADS / "burner", folder / HOSTILE)
    with ExitStack() as running:
        processes = {name: running.enter_context(start_java(jdk, name, "-XX:+UseSerialGC", *flags))
                     for name, flags in JVM_FLAGS.items()}
        processes[HOSTILE] = running.enter_context(Workload([folder / HOSTILE]))
        processes["Pausing"].run("keep", 500)

        first = start_daemon()
        processes["Swelling"].run("start")
        processes["Spin"].run("spin", SPIN_MS)
        processes[HOSTILE].run("spin", BURN_MS)
        before = _now_ms()
        processes["Pausing"].run("collect")
        collection = before, _now_ms()
        waited_ns = int(processes["Waiting"].run("monitor", 500)["waited"])
        first.wait_for_windows()
        first.wait_for("a leak to be found", lambda: _has_found_leak(first))
        first.stop(signal.SIGTERM)
        stopped = _now_ms()
        leaked_bytes = int(processes["Swelling"].run("halt")["ticks"]) << 20

        # So no second has samples of both daemons.
        resumed = stopped // 1000 * 1000 + 1000
        processes["Spin"].wait_for("the next second", lambda: _now_ms() >= resumed or None)
        daemon = start_daemon()
        processes[HOSTILE].run("clock", BURN_MS)
        end = _now_ms() // 1000 * 1000 + 1000
        daemon.wait_for("that second", lambda: recorded(daemon, resumed, end + 1000)[1] > end
                        or None)
        early, late = recorded(daemon, begun, resumed), recorded(daemon, resumed, end)
        # So many readings would slow every test.
        daemon.reload(config + "[memory]\nperiod = off\n")
        yield Incident(daemon, f"http://me:{TOKEN}@127.0.0.1:{port}/",
                       {name: process.pid for name, process in processes.items()}, early,
                       (early[1], late[0]), late, spike, untimed, collection,
                       waited_ns / 1e9, leaked_bytes)
