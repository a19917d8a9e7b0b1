"""Records one event at its defaults."""

import re
from typing import Sequence

from . import mixstack
from .process import Argument, Process
from .workload import Workload


def record_event(target: Process, event: str, *flags: Argument) -> mixstack.Capture:
    return mixstack.Capture("record", "-p", target.pid, "-e", event, *flags).settle()


def record_child_jvm(java: Sequence[Argument], flags: Sequence[Argument],
                     *command: Argument) -> mixstack.Result:
    """Records a shell that starts `java`, which is idle until it is read, and then does `command`.
    """
    with Workload([mixstack.BINARY, "record", "-v", *flags, "--",
                   "sh", "-c", 'cat | "$@"', "sh", *java]) as shell:
        shell.wait_for("the JVM", lambda: re.search(r"pid \d+ is HotSpot", shell.stderr))
        mixstack.settle(shell)
        shell.run(*command)
        mixstack.settle(shell)
        shell.end_input()
        return mixstack.result_of(shell)
