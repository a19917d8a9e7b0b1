"""what leak tracing costs a target that does nothing but allocate, and what a full ledger takes"""

import re
import signal
import time
from contextlib import ExitStack, contextmanager
from itertools import groupby
from statistics import mean, median
from typing import Callable, ContextManager, Iterator

from harness import mixstack
from harness.code import has_probes
from harness.leak_report import Report
from harness.process import Process
from harness.workload import Workload, start_native

from .. import choice
from ..bpf_cost import map_bytes
from ..figure import MIB, Figure

SLICE_MS = 10
ROUNDS = 5
BUDGET_PERCENT = 10
LEDGER_BLOCKS = 1_000_000
# The least that a ledger of blocks takes: it walks no stack.
BPFTRACE_PROGRAM = """
uprobe:libc:malloc { @size[tid] = arg0; }
uretprobe:libc:malloc { @live[retval] = @size[tid]; }
uprobe:libc:free { delete(@live[arg0]); }
"""


def _churn(churner: Workload, seconds: float, leaks: bool = False) -> list[int]:
    """The pairs done in each slice."""
    churner.begin("churn", round(seconds * 1000), int(leaks))
    churner.answer_after(seconds)
    return [int(pairs) for pairs in re.findall(r"^slices (.*)", churner.stdout, re.M)[-1].split()]


@contextmanager
def _under_bpftrace(target: Workload) -> Iterator[object]:
    with Process(["bpftrace", "-p", target.pid, "-e", BPFTRACE_PROGRAM]) as bpftrace:
        bpftrace.wait_for("probes", lambda: has_probes(target.pid) or None)
        time.sleep(0.5)
        yield bpftrace
        bpftrace.send_signal(signal.SIGINT)


def _pair_us(tracer: Callable[[Workload], ContextManager[object]]) -> float:
    with start_native("churner") as churner, tracer(churner):
        return 1000 * SLICE_MS / mean(_churn(churner, 1))


def _pair_costs() -> Iterator[Figure]:
    tracers: dict[str, Callable[[Workload], ContextManager[object]]] = {
        "untraced": lambda _: ExitStack(),
        "mixstack": lambda target: mixstack.leaks(target, "--budget", "off"),
        "mixstack --sample 0": lambda target: mixstack.leaks(target, *mixstack.EVERY_BLOCK),
        "bpftrace": _under_bpftrace,
    }
    rounds = [{name: _pair_us(tracer) for name, tracer in tracers.items()} for _ in range(ROUNDS)]
    for name in tracers:
        yield Figure(f"pair, {name}", median(costs[name] for costs in rounds), "us")
    yield Figure("mixstack over bpftrace", 100 * median(
        costs["mixstack"] / costs["bpftrace"] for costs in rounds), "%", aim_below=25)


def _budget(seconds: float) -> Iterator[Figure]:
    with start_native("churner") as churner:
        with mixstack.leaks(churner, "-o", "text") as capture:
            slices = _churn(churner, seconds, leaks=True)
            report = Report.parse(capture.stop().stdout)
    # The pauses give the untraced speed, in the same run.
    full_speed = median(slices)
    is_slow = [pairs < full_speed / 2 for pairs in slices]
    longest = max(len(list(run)) for slow, run in groupby(is_slow) if slow)
    lost = sum(1 - pairs / full_speed for pairs, slow in zip(slices, is_slow) if slow)
    yield Figure("flat out: work lost", 100 * lost / len(slices), "%", aim_below=BUDGET_PERCENT + 5)
    yield Figure("flat out: longest slowdown", longest * SLICE_MS, "ms", aim_below=300)
    yield Figure("flat out: rank of the leak", 1 + next(
        rank for rank, found in enumerate(report.findings) if "leak_one" in found.frames), "",
        aim_below=2)


def _full_ledger() -> Iterator[Figure]:
    with start_native("pooler") as pooler, mixstack.leaks(pooler, *mixstack.EVERY_BLOCK) as capture:
        pooler.run("keep_malloc", LEDGER_BLOCKS, 8)
        ledger_bytes = map_bytes(capture.pid, largest_only=True)
        all_bytes = map_bytes(capture.pid)
        stopped = time.monotonic()
        profile = capture.stop().profile
        seconds = time.monotonic() - stopped
    assert profile.total == LEDGER_BLOCKS * 8, profile
    yield Figure("a million blocks: ledger", ledger_bytes / MIB, "MiB", aim_below=128)
    yield Figure("a million blocks: all maps", all_bytes / MIB, "MiB")
    yield Figure("a million blocks: report", seconds, "s", aim_below=2)


def run() -> Iterator[Figure]:
    """$BENCH_SECONDS shortens the minute under the budget."""
    yield from _pair_costs()
    yield from _budget(choice.seconds(60))
    yield from _full_ledger()
