"""However and whenever mixstack is ended, its target runs on and nothing is left in the kernel."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median
from typing import Iterator

import pytest

from bench.figure import Figure
from harness import mixstack
from harness.code import has_probes
from harness.jdk import chosen_jdks
from harness.process import Process
from harness.workload import Workload, start_java

import bpf_objects
from bpf_objects import BpfObject

EVENTS = ("cpu", "offcpu", "wall", "alloc", "lock", "ttsp", "leaks")
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
PROBED_FILES = ("libc.so", "libjvm.so")
LONGEST_LIFE_SECONDS = 0.4
POLL_SECONDS = 0.03
# A round takes about a millisecond. This leaves room for a crowded machine.
STALL_SECONDS = 2


class Run(Process):
    """A mixstack whose BPF objects are noted for as long as it lives. One that it makes after the
    last look is missed, but a link would hold a program that was seen, and a program a map."""

    def __init__(self, jvm: Workload, event: str) -> None:
        command = ["leaks"] if event == "leaks" else ["record", "-e", event]
        super().__init__([mixstack.BINARY, *command, "-p", jvm.pid, "-o", "folded"])
        self.objects: set[BpfObject] = set()

    @property
    def is_live(self) -> bool:
        return bool(mixstack.LIVE_LINE.search(self.stderr))

    def _look(self, pause_seconds: float = POLL_SECONDS) -> None:
        if self.status() is None:
            self.objects |= bpf_objects.held_by(self.pid)
            time.sleep(pause_seconds)

    def watch_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._look(min(left, POLL_SECONDS))

    def watch_until_live(self) -> None:
        def look() -> bool:
            self._look()
            return self.is_live

        self.wait_for("live probes", lambda: look() or None)

    def end(self, number: int) -> None:
        def look() -> bool:
            self._look()
            return self.status() is not None

        was_live = self.is_live
        assert self.status() is None, f"it ended by itself: {self.describe()}"
        self._look(0)
        self.send_signal(number)
        self.wait_for("an exit", lambda: look() or None)
        # Until it is live, it may not have a handler yet.
        allowed = {-number} if number == signal.SIGKILL else {0} if was_live else {0, -number}
        assert self.status() in allowed, self.describe()


def start_up_seconds(jvm: Workload, event: str) -> float:
    with Run(jvm, event) as run:
        start = time.monotonic()
        run.watch_until_live()
        seconds = time.monotonic() - start
        run.end(signal.SIGINT)
    return seconds


def is_probed(jvm: Workload) -> bool:
    return any(has_probes(jvm.pid, name) for name in PROBED_FILES)


def code_files(pid: int) -> set[str]:
    lines = (line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines())
    return {words[-1] for words in lines if "x" in words[1] and words[-1].startswith("/")}


def leftovers(jvm: Workload, objects: set[BpfObject]) -> list[object]:
    """The kernel frees them a grace period or two after their last descriptor."""
    def find() -> list[object]:
        return [entry for key, entry in bpf_objects.existing().items() if key in objects]

    with suppress(AssertionError):
        jvm.wait_for("the objects to go", lambda: not find() or None)
    return find()


@pytest.fixture
def interruptible() -> Iterator[None]:
    """A shell's background job ignores SIGINT, and so would its children at their start."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_jvm_outlives_every_ending(tmp_path: Path) -> None:
    starts, chance = int(os.environ["SOAK_STARTS"]), random.Random(int(os.environ["SOAK_SEED"]))
    cases = list(product(EVENTS, SIGNALS, (False, True)))
    chance.shuffle(cases)
    objects: set[BpfObject] = set()
    tally: Counter[str] = Counter()
    began = time.monotonic()
    with start_java(chosen_jdks()[-1], "SelfChecking", "-Xmx64m",
                    f"-XX:ErrorFile={tmp_path}/crash.log") as jvm:
        start_up = {event: start_up_seconds(jvm, event) for event in EVENTS}
        for turn, (event, number, goes_live) in enumerate(islice(cycle(cases), starts)):
            with Run(jvm, event) as run:
                if goes_live:
                    run.watch_until_live()
                    run.objects |= bpf_objects.inner_maps(run.objects)
                run.watch_for(
                    chance.uniform(0, LONGEST_LIFE_SECONDS if goes_live else start_up[event]))
                tally.update({f"ended by {number.name}": 1, "ended while live": run.is_live,
                              "ended with breakpoints in the JVM": is_probed(jvm)})
                run.end(number)
                objects |= run.objects
            # After each run, since the next one's probes would clear what this one left.
            jvm.wait_for(f"clean code after start {turn} ({event}, {number.name})",
                         lambda: not is_probed(jvm) or None)
            pulse = jvm.run("pulse")

        left = leftovers(jvm, objects)
        files = code_files(jvm.pid)
        changed = [path for path in files if has_probes(jvm.pid, path)]
        jvm.end_input()
        assert jvm.wait() == 0, jvm.describe()

    gap_seconds = int(pulse["longestGapNanos"]) / 1e9
    tally.update(f"BPF {found.kind}s followed" for found in objects)
    print(f"\n{Figure('starts', starts, '')}")
    for name, count in sorted(tally.items()):
        print(Figure(name, count, ""))
    print(Figure("BPF objects left", len(left), ""))
    print(Figure("files of code that equal their memory", len(files) - len(changed), ""))
    print(Figure("rounds that the JVM checked", int(pulse["rounds"]), ""))
    print(Figure("its longest gap", gap_seconds, "s", aim_below=STALL_SECONDS))
    print(Figure("a start-up", median(start_up.values()), "s"))
    print(Figure("time", time.monotonic() - began, "s"))
    assert not left and not changed
    assert gap_seconds < STALL_SECONDS
    if starts >= len(cases):
        assert tally["ended with breakpoints in the JVM"]
        assert {found.kind for found in objects} == set(bpf_objects.KINDS)
