"""What the report says when tracing has to back off, or can't keep up."""

import re
import signal
import time

import pytest

from harness import mixstack
from harness.folded import Profile
from harness.leak_report import Report
from harness.workload import start_native

LEDGER_BLOCKS = 1 << 20


def test_leak_of_a_target_that_allocates_flat_out_is_ranked_first():
    with start_native("churner") as churner:
        with mixstack.leaks(churner, "--sample", "16k", "-o", "text") as capture:
            churner.run("churn", 6000, 1)
            result = capture.stop()
    report = Report.parse(result.stdout)
    assert "leak_one" in report.findings[0].frames
    # Frees went unseen, so nothing is proven.
    assert [finding.verdict for finding in report.findings].count("suspect") == 1
    assert report.findings[0].verdict == "suspect"
    assert "budget" in report.facts["Incomplete"] and "incomplete" in result.stderr


def test_rate_and_cost_of_a_target_that_allocates_flat_out_are_told():
    with start_native("churner") as churner:
        with mixstack.leaks(churner, "--budget", "0.1%", "-o", "text") as capture:
            while "no longer watched" not in capture.stderr:
                churner.run("churn", 200)
            churner.run("churn", 200)
            result = capture.stop()
    assert re.search(r"[1-9][\d,]* allocations/s .*probes cost [\d.]+% of a core", result.stderr)
    assert "with --budget off, probes would take" in Report.parse(result.stdout).facts["Incomplete"]


@pytest.mark.parametrize("stride", [1, 3999, 1237], ids=["upwards", "downwards", "scattered"])
def test_blocks_that_are_freed_during_a_pause_are_not_reported(stride):
    with start_native("churner") as churner:
        with mixstack.leaks(churner, "--sample", "0", "--budget", "0.1%") as capture:
            churner.run("leak", 10)
            churner.run("tidy_hold", 2000)
            while "no longer watched" not in capture.stderr:
                churner.run("churn", 200)
            churner.run("churn", 500)
            churner.run("let_go", stride)
            profile = capture.stop().profile
    assert not profile.under("tidy_hold").values
    assert profile.under("leak_one").total == 10 * 4096


def test_100_mb_are_estimated_within_a_tenth_with_default_flags(allocator):
    with mixstack.leaks(allocator) as capture:
        allocator.run("keep_malloc", 10_000, 10_000)
        result = capture.stop()
    assert result.profile.under("keep_malloc").total == pytest.approx(100e6, rel=0.1)
    assert "estimated" in result.stderr


def test_full_ledger_marks_the_report_incomplete_and_says_by_how_much():
    with start_native("pooler") as pooler, mixstack.leaks(pooler, *mixstack.EVERY_BLOCK) as capture:
        pooler.run("keep_malloc", LEDGER_BLOCKS + 5000, 8)
        result = capture.stop()
    assert result.profile.total == (LEDGER_BLOCKS + 5000) * 8
    assert result.profile.under("keep_malloc").total == LEDGER_BLOCKS * 8
    assert "incomplete" in result.stderr and "the ledger of blocks was full" in result.stderr


def test_dropped_unmaps_show_no_leak_and_are_reported():
    with start_native("mapper") as mapper:
        with mixstack.leaks(mapper, *mixstack.EVERY_BLOCK) as capture:
            capture.send_signal(signal.SIGSTOP)
            mapper.run("tidy_unmapped", 120_000, 4096)
            capture.send_signal(signal.SIGCONT)
            result = capture.stop()
    assert not result.profile.under("tidy_unmapped").values
    assert "incomplete" in result.stderr and "the ring buffer was full" in result.stderr


def test_interim_report_is_there_if_mixstack_is_killed(allocator, tmp_path):
    output = tmp_path / "leaks.folded"
    flags = (*mixstack.EVERY_BLOCK, "--interim", "1s", "-f", output)
    with mixstack.leaks(allocator, *flags) as capture:
        allocator.run("keep_malloc", 10, 1000)
        capture.wait_for("a report", lambda: output.exists() and output.read_text() or None)
        capture.stop(signal.SIGKILL)
    assert Profile.parse(output.read_text()).under("keep_malloc").total == 10_000


def test_interim_report_does_not_go_to_a_pipe(allocator, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK, "--interim", "1s") as capture:
        allocator.run("keep_malloc", 10, 1000)
        capture.wait_for("an interim report", lambda: list(tmp_path.glob("mixstack-*")) or None)
        assert capture.stop().profile.total == 10_000
    assert not list(tmp_path.glob("mixstack-*"))


def test_process_that_dies_before_the_end_is_judged_over_its_own_life(allocator):
    with start_native("churner") as leaker:
        with mixstack.Capture("leaks", "-p", f"{leaker.pid},{allocator.pid}", "-o", "text",
                              *mixstack.EVERY_BLOCK) as capture:
            allocator.run("keep_malloc", 10, 1000)
            for _ in range(40):
                leaker.run("leak", 10)
                time.sleep(0.05)
            leaker.close()
            time.sleep(3)
            result = capture.stop()
    leak = Report.parse(result.stdout).finding("leak_one")
    assert leak.verdict == "growing" and leak.bytes == 400 * 4096 and "OOM" not in result.stderr
    assert f"pid {leaker.pid}" in leak.notes and "exited" in leak.notes


def test_sampling_that_can_have_found_nothing_claims_nothing(allocator):
    with mixstack.leaks(allocator, "--sample", "1g", "-d", "2.1", "-o", "text") as capture:
        allocator.run("keep_malloc", 10, 10)
        report = capture.finish().stdout
    assert "--sample 0 tracks it all" in report and "No leak" not in report
