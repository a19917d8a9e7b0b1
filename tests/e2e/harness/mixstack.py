"""Runs the binary under test."""

from __future__ import annotations

import os
import re
import signal
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Optional, Sequence

from .folded import Profile
from .process import Argument, Process
from .workload import CHECKOUT

BINARY = Path(os.environ.get("MIXSTACK", CHECKOUT / "build/mixstack")).resolve()
EVERY_BLOCK = ("--sample", "0", "--older", "0", "--budget", "off")
# Read in full, hostile input takes minutes or gigabytes. These leave room for a sanitizer.
LIMITED: Sequence[Argument] = ("prlimit", "--cpu=20", BINARY)
MAX_RESIDENT_KB = 1 << 20

LIVE_LINE = re.compile(r"^mixstack: (recording|tracing).*\n", re.MULTILINE)
SUMMARY_LINE = re.compile(r"^mixstack: ([\d,]+) samples? in .*?([\d.]+)% whole stacks, (.*)$",
                          re.MULTILINE)


@dataclass(frozen=True)
class Summary:
    samples: int
    whole_share: float
    losses: str


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @cached_property
    def profile(self) -> Profile:
        """The folded stacks on stdout of a run that succeeded."""
        assert self.status == 0, f"mixstack ended with {self.status}:\n{self.stderr}"
        return Profile.parse(self.stdout)

    @property
    def summary(self) -> Summary:
        match = SUMMARY_LINE.search(self.stderr)
        assert match, f"no closing summary in:\n{self.stderr}"
        return Summary(int(match[1].replace(",", "")), float(match[2]) / 100, match[3])


def result_of(process: Process) -> Result:
    return Result(process.wait(), process.stdout, process.stderr)


def require_small(ended: Process) -> None:
    assert ended.usage and ended.usage.ru_maxrss < MAX_RESIDENT_KB, ended.describe()


def run(*arguments: Argument, cwd: Optional[Argument] = None) -> Result:
    """Runs mixstack until it ends by itself."""
    with Process([BINARY, *arguments], cwd) as process:
        return result_of(process)


def settle(process: Process) -> None:
    """Waits until it has nothing to do. On a busy machine, probes go live before the unwind tables
    are built, and only tests of a cold start should depend on what happens then."""
    def is_asleep(thread: Path) -> bool:
        try:
            return (thread / "stat").read_text().rpartition(") ")[2][0] in "SZ"
        except OSError:
            return True

    def is_idle() -> Optional[bool]:
        # One look could miss work that is being handed from thread to thread.
        return all(is_asleep(thread) for _ in range(3)
                   for thread in Path(f"/proc/{process.pid}/task").glob("*")) or None

    process.wait_for("its tables", is_idle)


class Capture(Process):
    """A running mixstack. Once built, its probes are live."""

    def __init__(self, *arguments: Argument, program: Sequence[Argument] = (BINARY,)) -> None:
        super().__init__([*program, *arguments])
        try:
            self.wait_for("live probes", lambda: LIVE_LINE.search(self.stderr))
        except BaseException:
            self.close()
            raise

    def settle(self) -> Capture:
        settle(self)
        return self

    def finish(self) -> Result:
        """Waits for the capture to end by itself."""
        return result_of(self)

    def stop(self, number: int = signal.SIGINT) -> Result:
        self.send_signal(number)
        return self.finish()


def record(target: Process, *flags: Argument) -> Capture:
    """Samples every millisecond, unless `flags` give an interval."""
    interval = () if "-i" in flags else ("-i", "1ms")
    return Capture("record", "-p", target.pid, *interval, *flags).settle()


def leaks(target: Process, *flags: Argument) -> Capture:
    return Capture("leaks", "-p", target.pid, *flags).settle()
