"""the daemon's cost at 20 Hz, with five JVMs and a churn of short processes"""

import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Iterator

from harness import isolation
from harness.daemon import Daemon, children_of
from harness.jdk import chosen_jdks
from harness.process import Process
from harness.workload import start_java, start_mixed

from .. import programs
from ..bpf_cost import map_bytes, program_seconds, program_statistics
from ..cpu_time import thread_seconds
from ..figure import MIB, Figure
from ..memory import resident_bytes

WARM_UP_SECONDS = 20
SECONDS = 60
# Each turn starts three programs.
CHURN = 'read -r go; while :; do ls /usr/bin | wc -l >/dev/null; sleep 0.1; echo; done'
PROGRAMS_PER_TURN = 3


def run() -> Iterator[Figure]:
    jdk = chosen_jdks()[0]
    whole_ms = 1000 * (WARM_UP_SECONDS + SECONDS + 30)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cgroup = stack.enter_context(isolation.cgroup_tree(isolation.hierarchies()[0]))
        stack.enter_context(program_statistics())
        setting = programs.Setting(jdk, (), 0, folder)
        tomcat = stack.enter_context(programs.start_tomcat(setting))
        h2 = stack.enter_context(programs.start_h2(setting))
        mixed = [stack.enter_context(start_mixed(jdk)) for _ in range(2)]
        spin = stack.enter_context(start_java(jdk, "Spin"))
        churn = stack.enter_context(Process(["sh", "-c", CHURN]))
        for process in (tomcat, h2, *mixed, spin, churn):
            isolation.move(process.pid, cgroup)
        stack.callback(time.sleep, 0.3)
        stack.callback(churn.close)
        stack.enter_context(Process(programs.wrk_command(tomcat, whole_ms / 1000)))
        for jvm in (h2, *mixed):
            jvm.begin("run", whole_ms)
        spin.begin("spin", whole_ms)
        daemon = stack.enter_context(
            Daemon(folder, "--cgroup", cgroup, "-i", "50ms", "--window", "10s"))
        churn.write_line("go")

        time.sleep(WARM_UP_SECONDS)
        pids = [daemon.pid, *children_of(daemon.pid)]
        before = thread_seconds(pids), program_seconds(pids[1]), len(churn.stdout)
        time.sleep(SECONDS)
        own, in_bpf = thread_seconds(pids) - before[0], program_seconds(pids[1]) - before[1]
        started = PROGRAMS_PER_TURN * (len(churn.stdout) - before[2])
        resident, maps = resident_bytes(pids), map_bytes(pids[1])
        daemon.stop()
        profile = daemon.query().profile

    capacity = SECONDS * (os.cpu_count() or 1) / 100
    whole = profile.where(lambda frames: not any(frame.startswith("[") for frame in frames))
    yield Figure("short processes", started / SECONDS, "a second")
    yield Figure("CPU: the daemon's processes", own / capacity, "%")
    yield Figure("CPU: BPF programs", in_bpf / capacity, "%")
    yield Figure("CPU: share of the host", (own + in_bpf) / capacity, "%", aim_below=0.5)
    yield Figure("memory: resident", resident / MIB, "MiB")
    yield Figure("memory: BPF maps", maps / MIB, "MiB")
    yield Figure("memory: in all", (resident + maps) / MIB, "MiB", aim_below=100)
    yield Figure("stacks with no gap", 100 * whole.total / profile.total, "%")
