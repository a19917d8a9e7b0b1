"""The forms in which mixstack is shipped, and the job that each of them has to do."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from . import mixstack
from .folded import is_whole
from .jdk import Jdk
from .process import Argument, Process
from .unsafe import unsafe_blocks
from .workload import CHECKOUT, start_java

DEB = Path(os.environ.get("MIXSTACK_DEB", CHECKOUT / "build/mixstack.deb"))
STATIC = Path(os.environ.get("MIXSTACK_STATIC", CHECKOUT / "build/static/mixstack"))


def output_of(*command: Argument) -> str:
    """Runs a command that has to succeed."""
    with Process(command) as process:
        assert process.wait() == 0, f"{process.describe()}{process.stdout}"
        return process.stdout


def without_checkout(binary: Path) -> list[Argument]:
    """Runs `binary` where the checkout is an empty folder."""
    return ["unshare", "--mount", "--wd=/", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"',
            CHECKOUT, binary]


def check_main_job(program: Sequence[Argument], jdk: Jdk) -> None:
    """It names Java frames in a CPU profile, and finds a leak."""
    with start_java(jdk, "Spin") as jvm:
        with mixstack.Capture("record", "-p", jvm.pid, "-i", "1ms", program=program) as capture:
            capture.settle()
            jvm.run("spin", 300)
            profile = capture.stop().profile
    profile.with_chain("workloads/Spin.inner", "workloads/Spin.burn").require(0.9, is_whole)

    with start_java(jdk, "UnsafeLeak") as jvm:
        with mixstack.Capture("leaks", "-p", jvm.pid, *mixstack.EVERY_BLOCK,
                              program=program) as capture:
            capture.settle()
            jvm.run("leakDirectly", 37, 10_008)
            profile = capture.stop().profile
    assert unsafe_blocks(profile.under("workloads/UnsafeLeak.leakDirectly")).total == 37 * 10_008
