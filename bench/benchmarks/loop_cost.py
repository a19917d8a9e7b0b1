"""each profiler at 5 kHz, on one thread in a fixed loop"""

import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from harness.jdk import chosen_jdks
from harness.workload import Workload

from .. import choice
from ..comparison import COMMON_FLAGS, Turn, interleave, table, take_turn
from ..figure import Figure
from ..loop import DEPTHS, loop_speed, start_loop
from ..profilers import PROFILERS, Profiler, Session, with_mixstack
from ..programs import Setting

HZ = 5000
SECONDS = 1.5
MAIN_DEPTH = 60
SHAPES = {f"{'recursive' if is_recursive else 'distinct'}-{depth}": (depth, is_recursive)
          for depth in DEPTHS for is_recursive in (True, False)}


def _ns_per_frame(turn: Turn) -> float:
    """A sample's fixed cost is shared out among its frames."""
    stacks = turn.session.stacks
    frames = sum(len(stack) * count for stack, count in stacks.values.items())
    return turn.bpf_ns_per_sample * stacks.total / frames


def _against_peers(turns: Mapping[str, Sequence[Turn]]) -> Iterator[Figure]:
    def excess(name: str) -> list[float]:
        return [100 * ((100 + one.slowdown_percent) / (100 + perf.slowdown_percent) - 1)
                for one, perf in zip(turns[name], turns["perf"])]

    if "perf" in turns and "perf again" in turns:
        noise = Figure.of_rounds("perf against perf, either way",
                                 [abs(each) for each in excess("perf again")], "%")
        yield noise
        yield Figure.of_rounds("slower than under perf by", excess("mixstack"), "%", noise.value)
    if "async-profiler" in turns:
        yield Figure.of_rounds("slowdown over async-profiler's", (
            ours.slowdown_percent / theirs.slowdown_percent
            for ours, theirs in zip(turns["mixstack"], turns["async-profiler"])), "", 0.5)


def _every_core(setting: Setting, jvm: Workload) -> Iterator[Figure]:
    seconds, cores = 10, os.cpu_count() or 1
    session = Session(setting.jdk, jvm.pid, HZ, setting.folder,
                      lambda: loop_speed(jvm, seconds, MAIN_DEPTH, False, threads=cores))
    with_mixstack(session)
    yield Figure("mixstack, all cores: rate on one", session.stacks.total / seconds / cores, "Hz")
    yield Figure("mixstack, all cores: lost", session.stacks.under("[lost]").total, "", aim_below=1)


def run() -> Iterator[object]:
    jdk = chosen_jdks()[0]
    profilers = choice.chosen("BENCH_PROFILERS", PROFILERS)
    shapes = choice.chosen("BENCH_PROGRAMS", SHAPES)
    with ExitStack() as stack:
        setting = Setting(jdk, COMMON_FLAGS, 0,
                          Path(stack.enter_context(tempfile.TemporaryDirectory())))
        jvms = {flags: stack.enter_context(start_loop(setting.with_flags(*flags)))
                for flags in {(), *(profiler.jvm_flags for profiler in profilers.values())}}
        for name, (depth, is_recursive) in shapes.items():
            speed = partial(loop_speed, depth=depth, is_recursive=is_recursive)
            is_main = depth == MAIN_DEPTH
            again = {"perf again": profilers["perf"]} if is_main and "perf" in profilers else {}

            def take(profiler: Profiler) -> Turn:
                return take_turn(profiler, jdk, jvms[profiler.jvm_flags], speed, HZ, SECONDS)

            turns = interleave(profilers | again, choice.rounds(7 if is_main else 3), take)
            yield from table(name, turns)
            if "mixstack" in turns and depth >= MAIN_DEPTH:
                yield Figure.of_rounds("BPF time a frame", map(_ns_per_frame, turns["mixstack"]),
                                       "ns", 100 if is_recursive else 250)
            if "mixstack" in turns and is_main:
                yield from _against_peers(turns)
            yield ""
        if "mixstack" in profilers:
            yield from _every_core(setting, jvms[()])
