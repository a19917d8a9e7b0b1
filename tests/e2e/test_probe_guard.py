"""Probes are out whenever mixstack is stopped or stuck, and come back when it goes on."""

import ctypes
import json
import os
import re
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import mixstack
from harness.code import has_probes
from harness.daemon import Daemon, child_named, children_of, stored_files
from harness.events import record_event
from harness.kernel import other_kernel
from harness.leak_report import Report
from harness.process import Process
from harness.workload import start_java, start_native

OUTAGE = "mixstack was stopped or stuck, so its probes were removed"
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


def wait_until_out(target, library="libc.so"):
    target.wait_for("clean code", lambda: not has_probes(target.pid, library) or None)


def wait_until_in(target, library="libc.so"):
    target.wait_for("probes", lambda: has_probes(target.pid, library) or None)


def wait_until_traced(capture, times):
    capture.wait_for("new probes", lambda: capture.stderr.count(" is traced") >= times or None)


def is_gone(pid):
    with suppress(OSError):
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text() or None
    return True


@contextmanager
def threads_hung(pid):
    """Every thread but the first stands still, while the process counts as running."""
    libc = ctypes.CDLL(None)
    threads = [int(tid) for tid in os.listdir(f"/proc/{pid}/task") if int(tid) != pid]
    for tid in threads:
        assert libc.ptrace(PTRACE_SEIZE, tid, 0, 0) == libc.ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0
        os.waitpid(tid, WAIT_ALL)
    try:
        yield
    finally:
        for tid in threads:
            libc.ptrace(PTRACE_DETACH, tid, 0, 0)


@pytest.fixture
def churner():
    with start_native("churner") as workload:
        yield workload


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGSTOP],
                         ids=lambda number: number.name)
def test_stopped_job_has_no_probes(number, churner):
    # The kernel drops a terminal's stop signals unless a shell could continue the job.
    as_job = ["bash", "-c", 'set -m; "$@" & wait -f $!', "bash", mixstack.BINARY]
    with mixstack.Capture("leaks", "-p", churner.pid, program=as_job) as shell:
        job, = children_of(shell.pid)
        try:
            assert has_probes(churner.pid)
            os.killpg(job, number)
            wait_until_out(churner)
            assert "State:\tT" in Path(f"/proc/{job}/status").read_text()
            os.killpg(job, signal.SIGCONT)
            wait_until_in(churner)
        finally:
            os.killpg(job, signal.SIGKILL)


@pytest.mark.parametrize("host", [{}, {"KERNEL_RELEASE": "6.1.100"}], ids=["here", "single-links"])
def test_free_during_a_stop_is_no_leak_and_a_true_leak_keeps_its_rate(host, churner):
    def leak_for_a_while():
        began = time.monotonic()
        for _ in range(50):
            churner.run("leak", 10)
            time.sleep(0.05)
        return 500 * 4096 / (time.monotonic() - began)

    with mixstack.Capture("leaks", "-p", churner.pid, *mixstack.EVERY_BLOCK, "-v", "-o", "text",
                          program=[*other_kernel(**host), mixstack.BINARY]).settle() as capture:
        churner.run("tidy_hold", 100)
        churner.run("leak", 1000)
        capture.send_signal(signal.SIGSTOP)
        wait_until_out(churner)
        churner.run("let_go", 1)
        capture.send_signal(signal.SIGCONT)
        wait_until_traced(capture, 2)
        rate = leak_for_a_while()
        result = capture.stop()
    report = Report.parse(result.stdout)
    assert not report.having("tidy_hold"), report
    leak = report.finding("leak_one")
    assert (leak.verdict, leak.bytes) == ("growing", 500 * 4096), report
    assert leak.bytes_per_second == pytest.approx(rate, rel=0.25)
    assert OUTAGE in report.facts["Incomplete"] and OUTAGE in result.stderr
    assert "retention" not in result.stdout + result.stderr
    assert report.facts["Still live"].startswith("2.0 MiB"), report
    assert f"{4000 * 100 + 1000 * 4096:,} bytes" in report.facts["Incomplete"]


def test_capture_that_is_ended_while_stopped_accuses_nothing():
    with start_native("mapper") as mapper, start_native("churner") as churner, \
            mixstack.Capture("leaks", "-p", f"{mapper.pid},{churner.pid}", *mixstack.EVERY_BLOCK,
                             "-o", "json").settle() as capture:
        mapper.run("tidy_hold", 100, 4096)
        churner.run("tidy_hold", 100)
        capture.send_signal(signal.SIGSTOP)
        wait_until_out(mapper)
        wait_until_out(churner)
        mapper.run("keep_in_place", 100, 4096)
        churner.run("let_go", 1)
        capture.send_signal(signal.SIGTERM)
        report = json.loads(capture.stop(signal.SIGCONT).stdout)
    assert report["total"] >= 4000 * 100
    assert [stack["frames"] for stack in report["stacks"]] == [["[lost]"]]


@pytest.mark.parametrize("event, command", [("alloc", ("allocate", 300)), ("ttsp", ("stall", 3))])
def test_probes_in_a_jvm_go_and_come_back(event, command, one_jdk, tmp_path):
    saved = tmp_path / "profile.pb.gz"
    with start_java(one_jdk, "Allocating", "-Xmx64m") as jvm, \
            record_event(jvm, event, "--budget", "off", "-f", saved) as capture:
        capture.send_signal(signal.SIGSTOP)
        wait_until_out(jvm, "libjvm.so")
        time.sleep(0.3)
        capture.send_signal(signal.SIGCONT)
        wait_until_in(jvm, "libjvm.so")
        capture.settle()
        truth = jvm.run(*command)
        assert OUTAGE in capture.stop().stderr
    result = json.loads(mixstack.run("convert", saved, "-o", "json").stdout)
    assert 0.3e9 <= result["stopped_ns"] < result["duration_ns"]
    if event == "alloc":
        assert result["total"] == pytest.approx(sum(map(int, truth.values())), rel=0.2)
    else:
        assert result["safepoints"]["count"] >= 3


@pytest.mark.parametrize("words, library", [
    (("leaks",), "libc.so"), (("record", "-e", "alloc"), "libjvm.so")], ids=["leaks", "alloc"])
def test_capture_that_is_blocked_on_stderr_has_no_probes(words, library, one_jdk, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as pipe, \
            start_java(one_jdk, "Allocating", "-XX:+UseG1GC") as jvm:
        while pipe.write(b"\n" * 4096):
            pass
        with Process(["sh", "-c", 'exec "$@" 2> pipe', "sh", mixstack.BINARY, *words, "-p", jvm.pid,
                      "-o", "text"], cwd=tmp_path) as capture:
            capture.wait_for("a write to stderr", lambda: re.match(
                "1 0x2 ", Path(f"/proc/{capture.pid}/syscall").read_text()))
            wait_until_out(jvm, library)
            pipe.read()
            wait_until_in(jvm, library)
            capture.send_signal(signal.SIGINT)
            assert OUTAGE in mixstack.result_of(capture).stdout


def test_capture_whose_governor_hangs_has_no_probes(churner):
    with mixstack.leaks(churner) as capture:
        with threads_hung(capture.pid):
            wait_until_out(churner)
        wait_until_in(churner)
        assert OUTAGE in capture.stop().stderr


def test_hung_workers_do_not_keep_a_jvms_probes_in_over_the_budget(one_jdk):
    with start_java(one_jdk, "Allocating", "-XX:-UseTLAB") as jvm, \
            record_event(jvm, "alloc") as capture, threads_hung(capture.pid):
        assert has_probes(jvm.pid, "libjvm.so")
        jvm.begin("allocate", 1_000_000)
        wait_until_out(jvm, "libjvm.so")


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=lambda number: number.name)
def test_guard_that_is_stopped_or_killed_takes_the_probes_with_it(number, churner):
    with mixstack.leaks(churner, *mixstack.EVERY_BLOCK, "-v") as capture:
        churner.run("tidy_hold", 100)
        guard = child_named(capture.pid, "mixstack-guard")
        os.kill(guard, number)
        capture.send_signal(signal.SIGSTOP)
        wait_until_out(churner)
        churner.run("let_go", 1)
        capture.send_signal(signal.SIGCONT)
        wait_until_traced(capture, 2)
        churner.run("leak", 10)
        profile = capture.stop().profile
    assert not profile.under("tidy_hold").values and profile.under("leak_one").total == 10 * 4096


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_guard_goes_with_mixstack(number, churner):
    with mixstack.leaks(churner) as capture:
        guard = child_named(capture.pid, "mixstack-guard")
        capture.stop(number)
    churner.wait_for("the guard to go", lambda: is_gone(guard))
    wait_until_out(churner)


def test_stopped_daemon_has_no_probes_and_its_history_says_so(one_jdk, tmp_path):
    with start_java(one_jdk, "Allocating") as jvm, \
            Daemon(tmp_path, "-p", jvm.pid, config="[capture]\nevents = alloc\n") as daemon:
        wait_until_in(jvm, "libjvm.so")
        daemon.wait_for("a window", lambda: stored_files(daemon.store, "alloc") or None)
        os.killpg(daemon.pid, signal.SIGSTOP)
        wait_until_out(jvm, "libjvm.so")
        os.killpg(daemon.pid, signal.SIGCONT)
        wait_until_in(jvm, "libjvm.so")
        assert daemon.stop().status == 0
    assert OUTAGE in daemon.query("-e", "alloc", "-o", "text").stdout
