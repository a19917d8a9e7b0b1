"""One capture of each kind: what `make test-vm` runs on each kernel, to try its verifier."""

import json
from pathlib import Path

import pytest

from harness import mixstack
from harness.daemon import child_named
from harness.events import record_event
from harness.folded import is_whole
from harness.thread_dump import by_name, json_dump
from harness.workload import EXACT_RECURSION, start_java, start_mixed

pytestmark = pytest.mark.in_vm

CAP_SYS_ADMIN = 21


def test_cpu(jdk):
    with start_mixed(jdk, *EXACT_RECURSION) as jvm, mixstack.record(jvm, "-i", "10ms") as capture:
        jvm.run("run", 5000)
        profile = capture.stop().profile

    # These are few samples, and under emulation most fall in a JVM that is still warming up.
    profile.require(0.95, is_whole)
    for frames in (
        ("workloads/Mixed.partJni", "Java_workloads_Mixed_hash", "scramble"),
        ("workloads/Mixed.partUpcall", "call_java", "workloads/Mixed.upcallTarget"),
        ("workloads/Mixed.partSyscalls", "vfs_read_[k]"),
        ("workloads/Mixed.partRecursion", *["workloads/Mixed.descend"] * 300),
    ):
        assert profile.under("workloads/Mixed.main", *frames).total > 0, (frames[0], profile)


def test_leaks(jdk):
    with start_java(jdk, "UnsafeLeak", "-Xbatch") as jvm:
        with mixstack.leaks(jvm, *mixstack.EVERY_BLOCK) as capture:
            jvm.run("leakThroughCompiled", 100, 4096)
            jvm.run("growAndFree", 100, 4096)
            profile = capture.stop().profile

    grown = profile.under("workloads/UnsafeLeak.compiledGrow", "workloads/UnsafeLeak.inlinedGrow",
                          "sun/misc/Unsafe.reallocateMemory", "realloc")
    assert grown.total == 100 * 4096, profile
    grown.require(
        1, lambda stack: is_whole(stack) and "workloads/UnsafeLeak.leakThroughCompiled" in stack)


def test_thread_names(jdk):
    with start_java(jdk, "Threads") as jvm:
        for command in (("record", "-e", "wall", "-i", "10ms", "--budget", "off"),
                        ("record", "-e", "alloc", "--budget", "off"),
                        ("leaks", *mixstack.EVERY_BLOCK)):
            with mixstack.Capture(*command, "-p", jvm.pid, "-t").settle() as capture:
                jvm.run("work", 100)
                jvm.run("short", 2)
                profile = capture.stop().profile
            assert profile.matching(r"^\[http-nio-8080-exec-7 tid=").total > 0, profile


def test_waits(jdk):
    with start_java(jdk, "Waiting") as jvm:
        jvm.run("jam")
        with record_event(jvm, "wall", "--budget", "off") as capture:
            truth = jvm.run("alternate", 400, 0)
            wall = capture.stop().profile
        with record_event(jvm, "lock", "-d", "200ms") as capture:
            locked = capture.finish()
        sleeper = by_name(json_dump(jvm, "--quick"))["sleeper"]

    assert "do_futex" in sleeper["frames"] and "marker" not in sleeper["frame_kinds"], sleeper
    assert any(frame.startswith("workloads/Waiting.awaitForEver:") for frame in sleeper["frames"])
    lock = locked.profile
    assert "no kprobes" not in locked.stderr
    sleeping = wall.under("workloads/Waiting.sleepLong")
    assert sleeping.total == pytest.approx(int(truth["long"]), rel=0.2), wall
    sleeping.require(0.9, is_whole)
    assert wall.under("workloads/Waiting.awaitForEver", "do_futex_[k]").total > 400e6, wall
    assert "workloads/Waiting$Ledger" in {stack[-1] for stack in lock.values}, lock


def test_pauses(jdk):
    """Debian's kernels give a capture no perf event on the VM thread, so a helper opens it."""
    with start_java(jdk, "Pausing", "-XX:+UseSerialGC") as jvm:
        with mixstack.record(jvm, "-o", "json").settle() as capture:
            opener = Path(f"/proc/{child_named(capture.pid, 'mixstack-opener')}")
            assert f"CapPrm:\t{1 << CAP_SYS_ADMIN:016x}" in (opener / "status").read_text()
            jvm.run("keep", 200)
            jvm.run("collect")
            jvm.run("collect")
            pauses = json.loads(capture.stop().stdout)["pauses"]

    assert [pause["cause"] for pause in pauses["list"]].count("System.gc()") == 2, pauses


def test_jvm_probes(jdk):
    with start_java(jdk, "Allocating", "-Xmx64m") as jvm:
        with record_event(jvm, "alloc", "--budget", "off") as capture:
            truth = jvm.run("allocate", 200)
            allocated = capture.stop().profile.under("workloads/Allocating.allocate")
        with record_event(jvm, "ttsp", "-i", "10ms", "--budget", "off", "-o", "json") as capture:
            jvm.run("stall", 2)
            safepoints = json.loads(capture.stop().stdout)["safepoints"]

    assert allocated.total == pytest.approx(sum(map(int, truth.values())), rel=0.2), allocated
    assert allocated.under("workloads/Allocating.longs", "long[]").total > 0, allocated
    assert safepoints["count"] >= 2
