"""Each command keeps only the capabilities that it still needs."""

import os
import re
import subprocess
from pathlib import Path

from harness import mixstack
from harness.daemon import Daemon, child_named, children_of
from harness.process import Process

FILES = {"chown", "dac_override", "dac_read_search", "fowner"}
READING = {"sys_ptrace", "dac_read_search", "checkpoint_restore"}
CAPTURE = READING | {"bpf", "perfmon"}
PROBES = {"sys_admin", "sys_nice"}


def permitted(status):
    mask = re.search(r"CapPrm:\t(\w+)", status)[1]
    names = subprocess.check_output(["capsh", f"--decode={mask}"], text=True)
    return set(re.findall(r"cap_(\w+)", names))


def kept_by(pid):
    """What any of its threads could use, or get back by running a program."""
    statuses = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    assert all("NoNewPrivs:\t1" in status for status in statuses)
    return set().union(*map(permitted, statuses))


def test_record(burner):
    with mixstack.record(burner) as capture:
        assert kept_by(capture.pid) == CAPTURE | FILES


def test_leaks(burner):
    with mixstack.leaks(burner) as capture:
        assert kept_by(capture.pid) == CAPTURE | FILES | PROBES
        guard = child_named(capture.pid, "mixstack-guard")
        assert kept_by(guard) == {"bpf", "perfmon"} | PROBES


def test_daemon_and_its_children(burner, tmp_path):
    with Daemon(tmp_path, "-p", burner.pid, config="[leak_watch]\nenabled = yes\n") as daemon:
        daemon.wait_for_windows(1)
        assert kept_by(daemon.pid) == CAPTURE | FILES | PROBES | {"syslog", "ipc_lock"}
        assert sorted(map(kept_by, children_of(daemon.pid)), key=len) == [READING, CAPTURE]


def test_convert(tmp_path):
    fifo = tmp_path / "input"
    os.mkfifo(fifo)
    with Process([mixstack.BINARY, "convert", fifo]) as convert, fifo.open("w"):
        assert kept_by(convert.pid) == FILES


def test_command_has_all_that_it_would_have_had(tmp_path):
    def privileges(status):
        return re.findall(r"^(?:Cap\w+|NoNewPrivs):.*", status, re.MULTILINE)

    command = ["cat", "/proc/self/status"]
    result = mixstack.run("record", "-f", tmp_path / "cpu.folded", "--", *command)
    assert privileges(result.stdout) == privileges(subprocess.check_output(command, text=True))
