"""Events that need a JVM's data structures, from a JVM that starts during the capture."""

import json
import re
import signal

import pytest

from harness import mixstack
from harness.process import Process
from harness.workload import java_command

LATE = r"may lack what pid \d+ began in its first"
LAUNCHES = 5
# It starts its JVM as a child, once it has read a line.
SCRIPT = ("sh", "-c", 'read line; "$@"; exit', "sh")


def waited_ns(process):
    said = process.wait_for("the wait", lambda: re.search(r"waited_ns=(\d+)\n", process.stdout))
    return int(said[1])


def total_in_main(report, leaf):
    return sum(stack["value"] for stack in report["stacks"]
               if "workloads/Hasty.main" in stack["frames"] and stack["frames"][-1] == leaf)


@pytest.mark.unsanitized
@pytest.mark.parametrize("event, wrapper", [("lock", ()), ("lock", SCRIPT), ("alloc", SCRIPT)],
                         ids=["lock", "lock-script", "alloc-script"])
def test_first_work_of_a_launched_jvm_is_recorded(one_jdk, tmp_path, event, wrapper):
    """A busy host can keep mixstack from a JVM for any time, and then the result has to say so."""
    path = tmp_path / "result.json"
    command = *wrapper, *java_command(one_jdk, "Hasty", "-XX:TLABSize=64k", "-XX:-ResizeTLAB")
    for _ in range(LAUNCHES):
        with Process([mixstack.BINARY, "record", "-e", event, "-f", path, "--", *command]) as run:
            run.write_line("start\nend")
            assert run.wait() == 0, run.describe()
            waited = waited_ns(run)
        report = json.loads(path.read_text())
        got, want = ((total_in_main(report, "workloads/Hasty"), waited) if event == "lock"
                     else (total_in_main(report, "byte[]"), 10 << 20))
        if got == pytest.approx(want, rel=0.2):
            return
        assert re.search(LATE, " ".join(report["notes"])), (got, want, report["notes"])
    pytest.fail(f"each of {LAUNCHES} JVMs was read too late")


@pytest.mark.untimed
@pytest.mark.parametrize("event", ["lock", "alloc", "ttsp"])
def test_result_says_so_if_a_jvm_is_read_after_its_first_work(one_jdk, tmp_path, event):
    path = tmp_path / "result.json"
    with mixstack.Capture("record", "-e", event, "-f", path, "--", *SCRIPT,
                          *java_command(one_jdk, "Hasty")) as capture:
        capture.send_signal(signal.SIGSTOP)
        capture.write_line("start")
        waited_ns(capture)
        capture.send_signal(signal.SIGCONT)
        capture.wait_for("the warning", lambda: re.search(LATE, capture.stderr))
        capture.end_input()
        assert capture.finish().status == 0
    assert re.search(LATE, " ".join(json.loads(path.read_text())["notes"]))
