"""A daemon among processes and classes that come and go stays level, exact and alive."""

import os
import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Iterator

from bench.figure import Figure
from harness import http, isolation, mixstack
from harness.daemon import Daemon, children_of
from harness.folded import Profile
from harness.jdk import chosen_jdks
from harness.workload import Workload, start_java

import short_programs
from chores import Chores
from footprint import Footprint
from queries import Queries

MINUTE = 60
INTERVAL_MS = 20
# The timers run this much faster than the interval, so as not to lock onto round periods.
SAMPLE_SECONDS = INTERVAL_MS / 1000 * 192 / 193
CONFIG = f"""
[capture]
interval = {INTERVAL_MS}ms
window = 2s
[leak_watch]
enabled = yes
growth = 1m
period = 12s
duration = 20s
report = 5s
"""
JVM_FLAGS = ("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch")
LEAK = "workloads/Unloading.leak"
LEAST_PROGRAMS = 2000
# In half an hour, that is more files than BPF has room for tables.
PROGRAMS_PER_SECOND = 3
# The kernel charges a process for tearing itself down, after the exit that ends its samples.
CPU_TOLERANCE = 0.03
# A frame with so many samples in one minute does not go without any in another by chance.
STEADY_SAMPLES = 25
JAVA_METHOD_OR_STUB = re.compile(r"workloads/.*|.*stub|j\w+_arraycopy\w*")
GUEST = re.compile(r"workloads/Unloading\$Guest(\d+)\.")
CHILD_FAULT = re.compile(r".*(was ended|has ended|starts again|can't|is lost).*")


def charged_seconds(cgroup: Path) -> float:
    return int((cgroup / "cpu.stat").read_text().partition("usage_usec")[2].split()[0]) / 1e6


def trace_once(jvm: Workload) -> None:
    assert mixstack.run("leaks", "-p", jvm.pid, "-d", "5", "--sample", "0", "--older", "0",
                        "-o", "folded").profile.under(LEAK).total


def last_minute(daemon: Daemon, jvm: Workload) -> Profile:
    return daemon.query("--since", "1m", "-p", jvm.pid).profile


def naming_faults(first: Profile, last: Profile, newest_guest: int) -> Iterator[str]:
    """Of one JVM's first and last minutes."""
    # Only the stacks of the steady work count, since warming up rightly ends.
    work = first.under("workloads/Unloading.repeat")
    steady = {frame for frame in filter(JAVA_METHOD_OR_STUB.fullmatch, work.frames)
              if work.under(frame).total >= STEADY_SAMPLES}
    guests = {int(match[1]) for match in map(GUEST.match, last.frames) if match}
    print(Figure("steady methods and stubs", len(steady), ""))
    print(Figure("  still named in the last minute", len(steady & last.frames), ""))
    print(Figure("  new classes named in it", len(guests), ""))
    print(Figure("  whole stacks in the first minute", 100 * first.whole_share, "%"))
    print(Figure("  whole stacks in the last", 100 * last.whole_share, "%"))
    if not any("arraycopy" in frame for frame in steady):
        yield f"the first minute names no stub that copies: {work}"
    for frame in steady - last.frames:
        yield f"{frame} is no longer named"
    # There are ten a second, and the range may begin a window early.
    if not guests or min(guests) < newest_guest - 10 * (MINUTE + 10):
        yield f"up to guest {newest_guest}, the last minute names {sorted(guests)}"
    if last.whole_share < first.whole_share - 0.02:
        yield f"fewer stacks are whole: {last.matching(r'^.broken')}"


def accounting_faults(daemon: Daemon, jvm_seconds: float, short_seconds: float) -> Iterator[str]:
    everything = daemon.query("--since", "14d").profile
    lost = everything.under("[lost]").total
    in_jvms = everything.where(lambda stack: stack[0] == "java").total
    charged = jvm_seconds + short_seconds
    print(Figure("CPU charged to the cgroup", charged, "s"))
    print(Figure("samples kept", everything.total - lost, ""))
    print(Figure("samples lost", lost, ""))
    for name, samples, seconds in (("all", everything.total, charged),
                                   ("JVMs", in_jvms, jvm_seconds),
                                   ("short processes", everything.total - in_jvms, short_seconds)):
        print(Figure(f"sampled of charged: {name}", 100 * samples * SAMPLE_SECONDS / seconds, "%"))
    if abs(everything.total * SAMPLE_SECONDS / charged - 1) > CPU_TOLERANCE:
        yield f"{everything.total} samples do not stand for {charged:.1f} s"

    programs = {stack[0] for stack in short_programs.named(everything).values}
    print(Figure("different programs named", len(programs), ""))
    if not programs:
        yield "no short program's function is named"
    if misnamed := short_programs.misnamed(everything).values:
        yield f"programs bear others' names: {Profile(misnamed)}"


def service_faults(daemon: Daemon) -> Iterator[str]:
    metrics = http.metrics(daemon.socket)
    print(Figure("traces by the leak watch", metrics["leak_traces_total"], ""))
    print(Figure("CPU of the daemon's processes", metrics["cpu_seconds_total"], "s"))
    for name in ("capture_restarts_total", "store_dropped_windows_total",
                 "store_damaged_files_total"):
        if metrics[name]:
            yield f"{name} is {metrics[name]}"
    if daemon.stop().status != 0:
        yield f"it did not stop cleanly: {daemon.describe()}"
    yield from (match[0] for match in CHILD_FAULT.finditer(daemon.stderr))


def test_daemon_stays_level_and_exact(tmp_path: Path) -> None:
    seconds = MINUTE * float(os.environ["SOAK_MINUTES"])
    assert seconds >= 3 * MINUTE, "SOAK_MINUTES must be at least 3"
    with ExitStack() as stack:
        cgroup = stack.enter_context(isolation.cgroup_tree(isolation.hierarchies()[0]))
        # A killed shell's children take a moment to leave the cgroup.
        stack.callback(time.sleep, 0.5)
        leaky = stack.enter_context(
            start_java(chosen_jdks()[-1], "Unloading", *JVM_FLAGS, "-Dleak=true"))
        tidy = stack.enter_context(start_java(chosen_jdks()[0], "Unloading", *JVM_FLAGS))
        shell = stack.enter_context(short_programs.ShortPrograms(tmp_path, INTERVAL_MS))
        jvms, parts = (leaky, tidy), (cgroup / "jvms", cgroup / "short")
        for process, part in ((leaky, parts[0]), (tidy, parts[0]), (shell, parts[1])):
            isolation.move(process.pid, part)
        daemon = stack.enter_context(Daemon(tmp_path, "--cgroup", cgroup, config=CONFIG))
        daemon.wait_for("the leak watch", lambda: len(children_of(daemon.pid)) == 2 or None)

        # The cgroup is idle at both readings, so their exact moments do not matter.
        before = [charged_seconds(part) for part in parts]
        for jvm in jvms:
            jvm.run("start")
        daemon.wait_for_windows()
        footprint, queries = Footprint(daemon.pid, seconds), Queries(daemon)
        with Chores({
            shell.launch: min(1 / PROGRAMS_PER_SECOND, 0.95 * seconds / LEAST_PROGRAMS),
            footprint.measure: 5,
            queries.by_command: 5,
            queries.by_http: 1,
            queries.by_stream: 7,
            lambda: trace_once(leaky): 30,
        }) as chores:
            chores.run_for(MINUTE)
            firsts = [last_minute(daemon, jvm) for jvm in jvms]
            chores.run_for(seconds - MINUTE)
            counts = [jvm.run("count") for jvm in jvms]
            lasts = [last_minute(daemon, jvm) for jvm in jvms]
        shell.answer()
        for jvm in jvms:
            jvm.run("halt")
        daemon.wait_for_windows()
        charged = [charged_seconds(part) - start for part, start in zip(parts, before)]

        print(f"\n{footprint}")
        print(Figure("different programs", shell.count, ""))
        print(Figure("short processes", shell.count * short_programs.PROCESSES_PER_TURN, ""))
        print(Figure("classes unloaded", sum(int(count["unloaded"]) for count in counts), ""))
        print(Figure("queries", queries.count, ""))
        faults = [*footprint.growth(), *service_faults(daemon),
                  *accounting_faults(daemon, *charged)]
        for first, last, count in zip(firsts, lasts, counts):
            faults += naming_faults(first, last, int(count["guest"]))
        assert not faults, "\n".join(faults)
        assert shell.count >= LEAST_PROGRAMS
        assert all(int(count["unloaded"]) > 0.9 * int(count["guest"]) for count in counts)
        report = daemon.query("-e", "leaks", "-p", leaky.pid, "-o", "folded").profile
        assert report.under(LEAK).total, report
