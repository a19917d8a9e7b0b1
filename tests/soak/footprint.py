"""What a daemon's processes hold over time, and whether that levels off."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from bench.figure import MIB
from bench.memory import resident_bytes
from harness.daemon import children_of

import bpf_objects


class Gauge(NamedTuple):
    name: str
    # From the middle third's median to the last third's, it may rise by this, and no more.
    tolerance: float


RESIDENT = Gauge("resident MiB", 1)
BPF_MEMORY = Gauge("BPF MiB", 0.25)
# Of the files that are kept after their last process, chance decides how many got a table.
BPF_MAPS = Gauge("BPF maps", 8)
MAPPINGS = Gauge("mappings", 8)
DESCRIPTORS = Gauge("descriptors", 4)

# One follows another, so each is measured against those before it.
TRACER = "leak tracer"


def _read(pid: int) -> dict[Gauge, float]:
    maps = bpf_objects.map_sizes(pid)
    return {
        BPF_MEMORY: sum(maps) / MIB,
        BPF_MAPS: len(maps),
        MAPPINGS: Path(f"/proc/{pid}/maps").read_bytes().count(b"\n"),
        DESCRIPTORS: len(os.listdir(f"/proc/{pid}/fd")),
        # Last, since it fails for a process that has exited, whose other readings are then void.
        RESIDENT: resident_bytes([pid]) / MIB,
    }


class Footprint:
    """Each process is judged alone, so that a large one can't hide a small one's growth."""

    def __init__(self, main: int, seconds: float) -> None:
        capture, watch = children_of(main)
        self._main = main
        self._lasting = {main: "main", capture: "capture", watch: "leak watch"}
        self._start = time.monotonic()
        self._seconds = seconds
        self._thirds: dict[tuple[Gauge, str], tuple[list[float], ...]] = defaultdict(
            lambda: ([], [], []))

    def measure(self) -> None:
        third = min(2, int(3 * (time.monotonic() - self._start) / self._seconds))
        pids = [self._main, *children_of(self._main)]
        assert self._lasting.keys() <= set(pids), f"of {self._lasting}, only {pids} are left"
        for pid in pids:
            with suppress(FileNotFoundError, ProcessLookupError):
                for gauge, value in _read(pid).items():
                    self._thirds[gauge, self._lasting.get(pid, TRACER)][third].append(value)

    def _medians(self) -> Iterator[tuple[Gauge, str, list[float]]]:
        for (gauge, role), thirds in sorted(self._thirds.items()):
            assert all(thirds), f"there was no {role} for a third of the time"
            yield gauge, role, [median(values) for values in thirds]

    def growth(self) -> list[str]:
        return [f"{gauge.name} of the {role} process rose from {middle:.2f} to {last:.2f}"
                for gauge, role, (_, middle, last) in self._medians()
                if last - middle > gauge.tolerance]

    def __str__(self) -> str:
        rows = [f"{f'{gauge.name}: {role}':<30}{first:>10.2f}{middle:>10.2f}{last:>10.2f}"
                f"{gauge.tolerance:>10.2f}"
                for gauge, role, (first, middle, last) in self._medians() if first or last]
        heading = "".join(f"{word:>10}" for word in ("first", "middle", "last", "may rise"))
        return "\n".join([f"{'median of each third':<30}{heading}", *rows])
