"""No rule skips or invents a frame: from one instruction to the next, only the leaf changes."""

from harness.process import Process
from harness.workload import WORKLOADS, start_java

STEP_CHECK = WORKLOADS.parent / "tests/tools/step_check"
BURSTS = 60
STEPS = 100


def test_each_step_follows_from_the_last(jdk):
    with start_java(jdk, "HardFrames", "-Xbatch", "-Xmx128m") as jvm:
        tid = jvm.run("tour", 60)["tid"]
        with Process([STEP_CHECK, jvm.pid, tid, BURSTS, STEPS]) as check:
            assert check.wait() == 0, check.describe()
            *faults, last = check.stdout.splitlines()
        assert jvm.status() is None, jvm.describe() + jvm.stdout

    totals = {name: int(count) for name, count in (pair.split("=") for pair in last.split())}
    assert totals["steps"] == BURSTS * STEPS
    assert totals["wrong"] == 0, "\n".join(fault for fault in faults if fault.startswith("wrong"))
    # A broken stack is not compared, so many of them would leave nothing checked.
    assert totals["broken"] <= 0.02 * totals["steps"], "\n".join(sorted(set(faults)))
