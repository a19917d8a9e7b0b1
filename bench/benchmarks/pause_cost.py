"""what times and pauses add to a recording's CPU, at 100 Hz on JVMs that collect often"""

import json
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator, Union

from harness import mixstack
from harness.bpf import BPFTOOL, descriptors
from harness.jdk import chosen_jdks
from harness.workload import Workload, start_java

from .. import choice, programs
from ..bpf_cost import program_seconds, program_statistics
from ..figure import Figure
from ..tool import Tool

WARM_UP_SECONDS = 10
LOAD_SECONDS = 3600
JVM_FLAGS = ("-XX:+UseG1GC", "-Xmn16m")
PAUSE_PROGRAM = "on_vm_thread"
SWITCH_TURNS = 7


def _pause_program(pid: int) -> tuple[float, int]:
    """The seconds that it has run for, and how often it ran."""
    own = {int(fields["prog_id"]) for fields in descriptors(pid) if "run_time_ns" in fields}
    listing = subprocess.run([BPFTOOL, "--json", "prog", "show"], capture_output=True, check=True)
    found = [entry for entry in json.loads(listing.stdout)
             if entry["id"] in own and entry.get("name") == PAUSE_PROGRAM]
    return (sum(entry.get("run_time_ns", 0) for entry in found) / 1e9,
            sum(entry.get("run_cnt", 0) for entry in found))


def _round(jvm: Workload, folder: Path, seconds: float) -> list[Figure]:
    """The recordings run side by side, so that they meet the same load. Folded keeps no times."""
    with ExitStack() as stack:
        tools = {ending: stack.enter_context(Tool(
            [mixstack.BINARY, "record", "-p", jvm.pid, "-f", folder / f"cpu.{ending}"]))
            for ending in ("folded", "pb.gz", "html")}
        for tool in tools.values():
            tool.wait_for("live probes", lambda: mixstack.LIVE_LINE.search(tool.stderr))
        time.sleep(seconds)
        pid = tools["folded"].command_pid
        (for_pauses, runs), in_bpf = _pause_program(pid), program_seconds(pid)
        for tool in tools.values():
            tool.interrupt()
    report = json.loads(mixstack.run("convert", folder / "cpu.pb.gz", "-o", "json").stdout)
    plain = tools["folded"].cpu_seconds + in_bpf - for_pauses

    def added(ending: str) -> float:
        return 100 * ((tools[ending].cpu_seconds + in_bpf) / plain - 1)

    return [
        Figure("pauses a second", 1e9 * report["pauses"]["count"] / report["duration_ns"], ""),
        Figure("CPU with no times, less BPF for pauses", plain, "s"),
        Figure("added by BPF for pauses", 100 * for_pauses / plain, "%"),
        Figure("added in all, as pprof", added("pb.gz"), "%", aim_below=10),
        Figure("added in all, as HTML", added("html"), "%", aim_below=10),
        Figure("looks at the VM thread a second", runs / seconds, ""),
        Figure("BPF time for each", 1e9 * for_pauses / runs, "ns"),
        Figure("that time, of one core", 100 * for_pauses / seconds, "%"),
    ]


@contextmanager
def _h2(setting: programs.Setting) -> Iterator[Workload]:
    with programs.start_h2(setting) as jvm:
        jvm.begin("run", 1000 * LOAD_SECONDS)
        yield jvm


def _switch_ns() -> float:
    """Two processes on one CPU hand a byte to and fro, which takes two switches."""
    said = subprocess.run("taskset -c 0 perf bench sched pipe -l 200000".split(),
                          capture_output=True, check=True, text=True).stdout
    return 500 * float(re.findall(r"([\d.]+) usecs/op", said)[0])


def _bystanders() -> Iterator[Figure]:
    """The kernel does a little more at every switch while any one thread has a perf event."""
    alone, added = [], []
    with start_java(chosen_jdks()[0], "Multitude") as jvm:
        for _ in range(SWITCH_TURNS):
            alone.append(_switch_ns())
            with mixstack.Capture("record", "-p", jvm.pid):
                added.append(_switch_ns() - alone[-1])
    yield Figure.of_rounds("a context switch of another program", alone, "ns")
    yield Figure.of_rounds("added to it by a whole recording", added, "ns")


def run() -> Iterator[Union[Figure, str]]:
    yield from _bystanders()
    starts = {"h2": _h2, "tomcat": programs.loaded_tomcat}
    for name, start in choice.chosen("BENCH_PROGRAMS", starts).items():
        with tempfile.TemporaryDirectory() as folder, program_statistics(), \
                start(programs.Setting(chosen_jdks()[0], JVM_FLAGS, 0, Path(folder))) as jvm:
            time.sleep(WARM_UP_SECONDS)
            rounds = [_round(jvm, Path(folder), choice.seconds(20))
                      for _ in range(choice.rounds(3))]
        yield name
        for figures in zip(*rounds):
            first = figures[0]
            yield Figure.of_rounds(first.name, (each.value for each in figures), first.unit,
                                   first.aim_below)
