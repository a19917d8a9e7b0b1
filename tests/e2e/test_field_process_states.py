"""Processes in unusual states."""

import errno
import signal
import subprocess
from pathlib import Path

import pytest

from harness import mixstack
from harness.native import (NATIVE, record_commands, record_from_launch, record_program,
                            require_chain, user_frames)
from harness.workload import Workload

SPIN = ("serve", "commands_serve", "run_line", "run_spin", "compute")
STATES = NATIVE / "states"


def wait_for_state(workload, letter):
    status = Path(f"/proc/{workload.pid}/status")
    workload.wait_for(f"state {letter}", lambda: f"State:\t{letter}" in status.read_text() or None)


def test_process_whose_first_thread_has_exited():
    with Workload([STATES, "leaderless"]) as workload:
        wait_for_state(workload, "Z")
        require_chain(record_commands(workload, "spin 200"), SPIN)


def test_undumpable_process_of_another_user():
    require_chain(record_program([STATES, "undumpable"], "spin 200"), ("main", *SPIN))


def test_process_chrooted_away_from_its_files(tmp_path):
    require_chain(record_program([STATES, "chroot", tmp_path], "spin 200"), ("main", *SPIN))


def test_process_that_is_stopped_when_the_capture_begins():
    with Workload([STATES, "undumpable"]) as workload:
        workload.send_signal(signal.SIGSTOP)
        wait_for_state(workload, "T")
        with mixstack.record(workload) as capture:
            wait_for_state(workload, "T")
            workload.send_signal(signal.SIGCONT)
            workload.run("spin", 200)
            require_chain(capture.stop().profile, ("main", *SPIN))


def test_32_bit_program_gives_a_marker_and_no_frames():
    try:
        subprocess.run([NATIVE / "spin32"], check=True)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        pytest.skip("this kernel runs no 32-bit programs")
    profile = record_from_launch(NATIVE / "spin32")
    profile.require(0.9, lambda stack: user_frames(stack) == ("[broken:32-bit]",))
