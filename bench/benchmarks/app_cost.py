"""each profiler at 1 kHz, on a warm javac and on Tomcat under wrk"""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, Iterator

from harness.jdk import chosen_jdks
from harness.workload import Workload

from .. import choice, programs
from ..comparison import COMMON_FLAGS, Speed, interleave, table, take_turn
from ..profilers import PROFILERS

HZ = 1000
SECONDS = 3
WARM_UP_SECONDS = 30
PROGRAMS = {"javac": (programs.start_warm_javac, programs.run_speed),
            "tomcat": (programs.start_tomcat, programs.tomcat_speed)}


def _compare(name: str, start: Callable[[programs.Setting], Workload],
             speed: Speed) -> Iterator[str]:
    jdk = chosen_jdks()[0]
    profilers = choice.chosen("BENCH_PROFILERS", PROFILERS)
    with ExitStack() as stack:
        jvms = {}
        for flags in {profiler.jvm_flags for profiler in profilers.values()}:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            jvms[flags] = stack.enter_context(
                start(programs.Setting(jdk, (*COMMON_FLAGS, *flags), 0, folder)))
            speed(jvms[flags], WARM_UP_SECONDS)
        yield from table(name, interleave(profilers, choice.rounds(5), lambda profiler: take_turn(
            profiler, jdk, jvms[profiler.jvm_flags], speed, HZ, SECONDS)))


def run() -> Iterator[str]:
    for name, (start, speed) in choice.chosen("BENCH_PROGRAMS", PROGRAMS).items():
        yield from _compare(name, start, speed)
        yield ""
