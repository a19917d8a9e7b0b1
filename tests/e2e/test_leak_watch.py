"""The daemon traces a process that keeps growing, and only such a one."""

import signal

from harness import isolation
from harness.code import has_probes
from harness.daemon import Daemon, stored_files
from harness.leak_report import Report
from harness.workload import Workload, java_command, start_java

MIB = 1 << 20
CONFIG = """
[capture]
interval = 50ms
[leak_watch]
enabled = yes
growth = 16m
period = 1.2s
report = 1s
"""
BUFFERS = ("-Dstory=buffers", "-Xmx32m", "-XX:MaxDirectMemorySize=4g")


def require_buffer_leak(daemon, *flags):
    report = Report.parse(daemon.query("-e", "leaks", "-o", "text", *flags).stdout)
    leak = report.findings[0]
    assert (leak.verdict, leak.site) == ("growing", "workloads/Swelling.keepBuffer"), report
    return report


def test_last_report_outlives_an_oom_kill(tmp_path, one_jdk):
    with isolation.memory_cgroup(320 * MIB) as cgroup:
        enter = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup]
        with Workload([*enter, *java_command(one_jdk, "Swelling", *BUFFERS)]) as jvm, \
                Daemon(tmp_path, "-p", jvm.pid, config=CONFIG) as daemon:
            jvm.begin("start")
            assert jvm.wait() == -signal.SIGKILL, jvm.describe()
            result = daemon.finish()
    assert result.status == 0 and f"(pid {jvm.pid}) grew by" in result.stderr
    report = require_buffer_leak(daemon, "-p", jvm.pid)
    assert "interim" not in report.text
    assert len(daemon.query("-e", "leaks", "--list").stdout.splitlines()) == 2


def test_growth_of_the_java_heap_is_not_traced_and_a_kill_leaves_an_interim_report(
        tmp_path, one_jdk):
    with start_java(one_jdk, "Swelling", "-Dstory=heap", "-Xmx4g", "-XX:+UseSerialGC") as heap, \
            start_java(one_jdk, "Swelling", *BUFFERS) as buffers, \
            Daemon(tmp_path, "-p", f"{heap.pid},{buffers.pid}", config=CONFIG) as daemon:
        heap.begin("start")
        daemon.wait_for_windows(3)
        assert "grew by" not in daemon.stderr
        buffers.begin("start")
        daemon.wait_for("a second report", lambda: any(
            name["first"] != name["last"] for name in stored_files(daemon.store, "leaks")) or None)
        assert has_probes(buffers.pid) and not has_probes(heap.pid)
        daemon.send_signal(signal.SIGKILL)
        buffers.wait_for("the probes to go", lambda: not has_probes(buffers.pid) or None)
    assert "interim" in require_buffer_leak(daemon, "--name", "Swelling").text
    assert daemon.query("-e", "leaks", "-p", heap.pid).status == 1
