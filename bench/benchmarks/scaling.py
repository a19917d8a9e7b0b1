"""what ten times the processes, threads, methods or duration costs, at 1 kHz"""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

from harness import mixstack
from harness.daemon import Daemon, children_of
from harness.jdk import chosen_jdks
from harness.workload import Workload, start_java

from .. import choice, programs
from ..bpf_cost import map_bytes, program_seconds, program_statistics
from ..figure import MIB, Figure
from ..loop import loop_speed, start_loop
from ..memory import resident_bytes
from ..tool import Tool

SECONDS = 5
DAEMON_MINUTES = 3


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    memory_bytes: int


def _cost(jvms: Sequence[Workload], work: Callable[[], object], *flags: str) -> Cost:
    """With start-up, BPF time and maps."""
    pids = ",".join(str(jvm.pid) for jvm in jvms)
    with Tool([mixstack.BINARY, "record", "-i", "1ms", "-p", pids, *flags]) as tool:
        tool.wait_for("live probes", lambda: mixstack.LIVE_LINE.search(tool.stderr))
        work()
        in_bpf, maps = program_seconds(tool.command_pid), map_bytes(tool.command_pid)
        tool.interrupt()
        assert mixstack.result_of(tool).summary.whole_share > 0.99, tool.describe()
    return Cost(tool.cpu_seconds + in_bpf, tool.peak_bytes + maps)


def _processes(setting: programs.Setting, count: int) -> Cost:
    with ExitStack() as stack:
        jvms = [stack.enter_context(start_java(setting.jdk, "Spin", "-XX:+PerfDisableSharedMem"))
                for _ in range(count)]
        cost = _cost(jvms, lambda: [jvm.run("spin", 1000 * SECONDS // count) for jvm in jvms])
    return cost


def _threads(setting: programs.Setting, count: int) -> Cost:
    with start_loop(setting) as jvm:
        return _cost([jvm], lambda: loop_speed(jvm, SECONDS, 60, False, count), "-t")


def _methods(setting: programs.Setting, count: int) -> Cost:
    with start_loop(setting, count) as jvm:
        return _cost([jvm], lambda: jvm.run("spread", 1000 * SECONDS, count))


def _seconds(setting: programs.Setting, count: int) -> Cost:
    with programs.start_tomcat(setting) as jvm:
        return _cost([jvm], lambda: programs.tomcat_speed(jvm, count))


SERIES = {"JVMs": (_processes, 3), "threads": (_threads, 50), "methods": (_methods, 1000),
          "seconds": (_seconds, SECONDS)}


def _daemon_memory(setting: programs.Setting) -> Iterator[Figure]:
    with programs.loaded_tomcat(setting) as jvm, \
            Daemon(setting.folder, "-p", jvm.pid, "-i", "10ms", "--window", "10s") as daemon:
        pids = [daemon.pid, *children_of(daemon.pid)]
        for minute in range(1, DAEMON_MINUTES + 1):
            time.sleep(60)
            yield Figure(f"the daemon at 100 Hz, after {minute} min",
                         (resident_bytes(pids) + map_bytes(pids[1])) / MIB, "MiB")


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, program_statistics():
        setting = programs.Setting(chosen_jdks()[0], (), 0, Path(folder))
        for name, (measure, few) in choice.chosen("BENCH_PROGRAMS", SERIES).items():
            small, large = measure(setting, few), measure(setting, 10 * few)
            title = f"{10 * few:,} {name} over {few:,}"
            yield Figure(f"{title}: CPU", large.cpu_seconds / small.cpu_seconds, "times", 10)
            yield Figure(f"{title}: memory", large.memory_bytes / small.memory_bytes, "times", 10)
        yield from _daemon_memory(setting)
