"""Tracing changes nothing that a program can see, and leaves nothing behind."""

import re
import signal
import subprocess

import pytest

from harness import mixstack
from harness.code import has_probes
from harness.folded import Profile, has_chain, is_whole
from harness.native import NATIVE
from harness.workload import start_native

POOL = ("--pair", "pool_get@2:pool_put@2")


def trace_pooler(flags, *commands):
    with start_native("pooler") as pooler:
        with mixstack.leaks(pooler, *mixstack.EVERY_BLOCK, *flags) as capture:
            for words in commands:
                pooler.run(*words)
            profile = capture.stop().profile
        pooler.end_input()
        assert pooler.wait() == 0
    return profile


def test_fibers_run_unchanged():
    profile = trace_pooler((), ("keep_in_fibers", 100, 1000))
    assert profile.with_chain("fiber_main", "malloc").total == 4 * 100 * 1000


def test_fibers_that_switch_inside_a_traced_function_run_unchanged():
    profile = trace_pooler(POOL, ("keep_in_fibers", 100, 1000))
    profile.require(1, lambda stack: stack[-1] != "pool_get")


def test_tracing_goes_on_after_a_longjmp_out_of_a_traced_function():
    profile = trace_pooler(POOL, ("keep_after_longjmp", 100, 1000))
    assert profile.under("keep_after_longjmp").total == 100 * 1000


def test_process_under_a_seccomp_allow_list_survives():
    profile = trace_pooler((), ("confine",), ("keep_malloc", 100, 1000))
    assert profile.under("keep_malloc").total == 100 * 1000


@pytest.mark.parametrize("program, kept", [("leak-go", 8 * 200 * 1000), ("grow-go", 0)])
def test_go_runs_unchanged(program, kept, tmp_path):
    untraced = subprocess.run([NATIVE / program], capture_output=True, text=True)
    result = mixstack.run("leaks", *mixstack.EVERY_BLOCK, "-f", tmp_path / "out.folded", "--",
                          NATIVE / program)
    assert (result.status, result.stdout) == (untraced.returncode, untraced.stdout)
    profile = Profile.parse((tmp_path / "out.folded").read_text())
    assert profile.matching("keep_block").total == kept


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["stopped", "killed"])
def test_probes_are_in_the_target_alone_and_go_with_mixstack(ending):
    with start_native("churner") as target, start_native("churner") as bystander:
        with mixstack.leaks(target, "--budget", "off") as capture:
            assert has_probes(target.pid) and not has_probes(bystander.pid)
            target.begin("churn", 300)
            capture.stop(ending)
        target.wait_for("clean code", lambda: not has_probes(target.pid) or None)
        target.answer()


def test_child_that_is_not_traced_loses_the_probes_that_it_inherits():
    with start_native("churner") as parent, mixstack.leaks(parent):
        parent.run("fork_sleeper")
        child = int(re.search(r"child (\d+)", parent.stdout)[1])
        parent.wait_for("clean code in the child", lambda: not has_probes(child) or None)
        assert has_probes(parent.pid)


def test_cpu_samples_among_return_probes_show_the_true_callers():
    with start_native("churner") as churner, mixstack.leaks(churner, "--budget", "off"):
        with mixstack.record(churner) as recording:
            churner.run("churn", 500)
            profile = recording.stop().profile
    # While the kernel is swapping the address, it is nowhere to be read.
    profile.require(0.9, is_whole)
    profile.under("malloc").where(is_whole).require(1, lambda stack: has_chain(
        stack, ("churn", "tidy_batch", "malloc")))
    assert not profile.matching(r"^\[(uprobes|anonymous)").total


def test_allocation_stacks_among_another_tracers_return_probes_show_the_true_callers(allocator):
    with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK) as first:
        with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK) as second:
            allocator.run("keep_malloc", 10, 1000)
            profiles = [capture.stop().profile for capture in (second, first)]
    for profile in profiles:
        assert profile.total == 10_000
        profile.require(1, lambda stack: is_whole(stack) and stack[-3:] == (
            "run_line", "keep_malloc", "malloc"))


@pytest.mark.parametrize("exits_first", [True, False], ids=["before", "during"])
def test_tracing_outlives_the_first_thread(exits_first):
    with start_native("churner") as churner:
        if exits_first:
            churner.run("hand_over")
        with mixstack.leaks(churner, *mixstack.EVERY_BLOCK, "-v") as capture:
            churner.run("tidy_hold", 100)
            if not exits_first:
                churner.run("hand_over")
            churner.run("let_go", 1)
            capture.wait_for("new probes", lambda: capture.stderr.count(
                f"in pid {churner.pid} is traced") == 2 - exits_first or None)
            churner.run("leak", 100)
            profile = capture.stop().profile
    assert profile.under("leak_one").total == 100 * 4096, capture.stderr
    assert not profile.under("tidy_hold").values
