"""The time that the hypervisor gives to others, in which no thread runs and no timer ticks."""

import os
import threading
import time
from pathlib import Path

# A test in which this much was stolen has measured the host. Ordinary hosts take far less.
MIN_VOIDING_SECONDS = 0.1
MIN_VOIDING_SHARE = 0.1
CALM_SECONDS = 3
MAX_CALM_CHECKS = 15
# mixstack takes its probes out after a silence of one second.
MIN_VOIDING_STALL_SECONDS = 0.8


def _stolen_seconds() -> float:
    """Of all CPUs: the eighth number of the first line (proc_stat(5))."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class StealWatch:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._stolen_before = _stolen_seconds()

    def why_void(self) -> str:
        """Empty unless so much was stolen since the start that no timing can be trusted."""
        stolen = _stolen_seconds() - self._stolen_before
        elapsed = time.monotonic() - self._start
        if stolen < max(MIN_VOIDING_SECONDS, MIN_VOIDING_SHARE * elapsed):
            return ""
        return f"the hypervisor stole {stolen:.2f} s of its {elapsed:.1f} s"


class StallWatch:
    """An emulator counts no stolen time, so this notes the longest that a nap has lasted."""

    def __init__(self) -> None:
        self._longest = 0.0
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._nap, daemon=True)
        self._thread.start()

    def _nap(self) -> None:
        while not self._is_over.is_set():
            began = time.monotonic()
            self._is_over.wait(0.1)
            self._longest = max(self._longest, time.monotonic() - began)

    def why_void(self) -> str:
        self._is_over.set()
        self._thread.join()
        if self._longest < MIN_VOIDING_STALL_SECONDS:
            return ""
        return f"the machine stood still for {self._longest:.1f} s"


def await_calm() -> None:
    """Stealing comes in spells of up to half a minute."""
    for _ in range(MAX_CALM_CHECKS):
        before = _stolen_seconds()
        time.sleep(CALM_SECONDS)
        if _stolen_seconds() - before < MIN_VOIDING_SECONDS:
            return
