"""Has leak tracers take turns on a paced service, and sets their costs side by side."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles
from typing import Callable, ContextManager, Iterator, Optional, Union

from harness.daemon import child_named, children_of
from harness.leak_json import Growth, Verdicts
from harness.process import Argument
from harness.service import (REQUESTS_PER_SECOND, Service, Truth, capture_in_turn, component,
                             service_command)

from . import choice
from .choice import ASPROF
from .cpu_time import process_seconds
from .figure import MIB, Figure

# 500,000 allocations a second, and a leak of 1 MiB/s.
COMPONENTS = [
    component("churn_0", rate=474_744, size=32, max_size=512),
    component("flight_0", rate=20_000, size=256, max_size=2048, life_ms=50),
    component("cache_0", rate=5000, size=1024, slots=20_000, random=1),
    component("leak_0", rate=256, size=4096),
]
STALL_WINDOW_REQUESTS = REQUESTS_PER_SECOND // 10
COLUMNS = ("allocations/s", "target, %", "tool, %", "p99, ms", "stall, ms", "output, MiB")


@dataclass
class Use:
    """One use of a tracer. The tracer fills in what it took and what it found."""

    folder: Path
    allocator: str
    seconds: float
    tool_seconds: float = 0
    verdicts: Optional[Verdicts] = None

    def start(self, *launcher: Argument) -> Service:
        return Service([*launcher, *service_command(COMPONENTS, allocator=self.allocator)])


@dataclass(frozen=True)
class Tracer:
    trace: Callable[[Use], ContextManager[Service]]
    allocator: str = "glibc"
    # The peers cost the same at any time. mixstack has to be seen through a whole capture.
    share_of_time: float = 1 / 6


@dataclass(frozen=True)
class Turn:
    use: Use
    truth: Truth
    lost_percent: float
    p99_ms: float
    stall_ms: float
    output_bytes: int

    @property
    def tool_percent(self) -> float:
        return 100 * self.use.tool_seconds / self.truth.seconds


@contextmanager
def _with_mixstack(use: Use) -> Iterator[Service]:
    with use.start() as service, capture_in_turn(service, use.seconds) as capture:
        guard = child_named(capture.pid, "mixstack-guard")
        # The guard is gone once the capture has ended, so it is read a moment before.
        with _reading_later(use.seconds - 0.5, lambda: process_seconds(guard)) as guard_seconds:
            yield service
        os.waitid(os.P_PID, capture.pid, os.WEXITED | os.WNOWAIT)
        use.tool_seconds = process_seconds(capture.pid) + guard_seconds.result()
        result = capture.finish()
    assert result.status == 0, result.stderr
    (use.folder / "report.json").write_text(result.stdout)
    use.verdicts = Verdicts(result.stdout)


@contextmanager
def _reading_later(seconds: float, read: Callable[[], float]) -> Iterator[Future[float]]:
    def sleep_and_read() -> float:
        time.sleep(max(0.0, seconds))
        return read()

    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(sleep_and_read)


@contextmanager
def _launched(use: Use, *launcher: Argument) -> Iterator[Service]:
    """A tracer inside the process writes the last of its output at the exit."""
    with use.start(*launcher) as service:
        yield service
        service.end_input()
        service.wait()


def _with_async_profiler(use: Use) -> ContextManager[Service]:
    """It samples as often as mixstack's ledger does."""
    library = Path(shutil.which(ASPROF) or ASPROF).resolve().parents[1] / "lib/libasyncProfiler.so"
    return _launched(use, "env", f"LD_PRELOAD={library}",
                     f"ASPROF_COMMAND=start,nativemem=64k,cstack=dwarf,file={use.folder}/out.jfr")


@contextmanager
def _with_heaptrack(use: Use) -> Iterator[Service]:
    """Its script starts the service, and beside it a process that interprets and one that packs."""
    with _launched(use, "heaptrack", "-o", use.folder / "heap") as script:
        helpers = [pid for pid in children_of(script.pid)
                   if Path(f"/proc/{pid}/comm").read_text() != "service\n"]
        before = sum(map(process_seconds, helpers))
        yield script
        use.tool_seconds = sum(map(process_seconds, helpers)) - before


def _with_jemalloc_prof(use: Use) -> ContextManager[Service]:
    return _launched(use, "env", "MALLOC_CONF=prof:true,prof_final:true,"
                                 f"prof_prefix:{use.folder}/heap")


TRACERS = {
    "none": Tracer(_launched, share_of_time=1 / 4),
    "mixstack": Tracer(_with_mixstack, share_of_time=1),
    **({"async-profiler": Tracer(_with_async_profiler)} if ASPROF else {}),
    "heaptrack": Tracer(_with_heaptrack),
    "jemalloc-none": Tracer(_launched, "jemalloc", share_of_time=1 / 4),
    "jemalloc-mixstack": Tracer(_with_mixstack, "jemalloc", share_of_time=1),
    "jemalloc-prof": Tracer(_with_jemalloc_prof, "jemalloc"),
}


def _longest_stall_ms(busy_ms: list[float], usual_ms: float) -> float:
    """The most that the requests of any 100 ms took beyond the usual."""
    sums = [0.0, *accumulate(busy - usual_ms for busy in busy_ms)]
    return max(end - begin for begin, end in zip(sums, sums[STALL_WINDOW_REQUESTS:]))


def _take_turn(name: str, tracer: Tracer, seconds: float) -> Turn:
    """An untraced twin runs at the same time, since the host's speed changes from turn to turn."""
    with tempfile.TemporaryDirectory() as folder:
        use = Use(Path(folder), tracer.allocator, seconds * tracer.share_of_time)
        with use.start() as twin, tracer.trace(use) as service:
            before, twin_before = service.counts(), twin.counts()
            time.sleep(use.seconds)
            truth, alone = service.truth_since(before), twin.truth_since(twin_before)
            latency_ms, busy_ms = service.timings(truth)
            usual_ms = median(twin.timings(alone)[1])
        output_bytes = sum(file.stat().st_size for file in use.folder.iterdir())
    assert output_bytes or tracer.trace is _launched, f"{name} wrote nothing"
    return Turn(use, truth, 100 * (truth.core_share - alone.core_share),
                quantiles(latency_ms, n=100)[-1], _longest_stall_ms(busy_ms, usual_ms),
                output_bytes)


def _row(name: str, *cells: str) -> str:
    return f"{name:<20}" + "".join(f"{cell:>14}" for cell in cells)


def _aims(name: str, turn: Turn, verdicts: Verdicts, untraced: Optional[Turn]) -> Iterator[Figure]:
    yield Figure(f"{name}: the target loses", turn.lost_percent, "%", aim_below=1.5)
    yield Figure(f"{name}: it and its guard take", turn.tool_percent, "%", aim_below=3)
    if untraced:
        yield Figure(f"{name}: p99 rises by", turn.p99_ms - untraced.p99_ms, "ms", aim_below=3)
    found = Growth.of(verdicts.having("leak_0")).rate
    yield Figure(f"{name}: leak rate is off by",
                 100 * abs(found / turn.truth.leak_rates["leak_0"] - 1), "%", aim_below=25)


def compare_tracers(seconds: float) -> Iterator[Union[Figure, str]]:
    """Percentages are of one core."""
    turns = {}
    yield _row("", *COLUMNS)
    for name, tracer in choice.chosen("BENCH_PROFILERS", TRACERS).items():
        turn = turns[name] = _take_turn(name, tracer, seconds)
        yield _row(name, f"{turn.truth.allocations_per_second:,.0f}", *(
            f"{value:,.2f}" for value in (turn.lost_percent, turn.tool_percent, turn.p99_ms,
                                          turn.stall_ms, turn.output_bytes / MIB)))
    for name, turn in turns.items():
        if turn.use.verdicts:
            yield from _aims(name, turn, turn.use.verdicts,
                             turns.get(name.replace("mixstack", "none")))
