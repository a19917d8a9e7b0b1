"""mixstack's own cost for 20 s at 100 Hz, on Tomcat under wrk"""

import tempfile
import time
from pathlib import Path
from typing import Iterator

from harness import mixstack
from harness.folded import Profile
from harness.jdk import chosen_jdks
from harness.workload import Workload

from .. import choice, programs
from ..bpf_cost import map_bytes, program_seconds, program_statistics
from ..cpu_time import thread_seconds
from ..figure import MIB, Figure
from ..tool import Tool

SECONDS = 20
WARM_UP_SECONDS = 30


def _record(tomcat: Workload) -> list[Figure]:
    began = time.monotonic()
    with Tool([mixstack.BINARY, "record", "-p", tomcat.pid, "-i", "10ms", "-d", SECONDS]) as tool:
        tool.wait_for("live probes", lambda: mixstack.LIVE_LINE.search(tool.stderr))
        live, pid = time.monotonic(), tool.command_pid
        start_cpu, tomcat_cpu = thread_seconds([pid]), thread_seconds([tomcat.pid])
        # Maps and programs are gone once the capture has ended.
        time.sleep(SECONDS - 0.5)
        scale = SECONDS / (time.monotonic() - live)
        tomcat_cpu = scale * (thread_seconds([tomcat.pid]) - tomcat_cpu)
        in_bpf, maps = scale * program_seconds(pid), map_bytes(pid)
        assert tool.wait() == 0, tool.describe()
        ended = time.monotonic()
        profile = Profile.parse(tool.stdout)
    both = tool.cpu_seconds + in_bpf
    return [
        Figure("CPU time", tool.cpu_seconds, "s", aim_below=0.8),
        Figure("of that, in start-up", start_cpu, "s"),
        Figure("BPF time for a sample", 1e6 * in_bpf / profile.total, "us"),
        Figure("of Tomcat's CPU: all, with BPF", 100 * both / tomcat_cpu, "%"),
        Figure("of Tomcat's CPU: after start-up", 100 * (both - start_cpu) / tomcat_cpu, "%", 1),
        Figure("peak resident memory", tool.peak_bytes / MIB, "MiB"),
        Figure("with BPF maps", (tool.peak_bytes + maps) / MIB, "MiB", aim_below=64),
        Figure("start-up", live - began, "s"),
        Figure("time beyond the capture", ended - began - SECONDS, "s", aim_below=1),
        Figure("whole stacks", 100 * profile.whole_share, "%"),
    ]


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, program_statistics(), \
            programs.loaded_tomcat(programs.Setting(chosen_jdks()[0], (), 0, Path(folder))) as jvm:
        time.sleep(WARM_UP_SECONDS)
        rounds = [_record(jvm) for _ in range(choice.rounds(3))]
    for figures in zip(*rounds):
        first = figures[0]
        yield Figure.of_rounds(first.name, (each.value for each in figures), first.unit,
                               first.aim_below)
