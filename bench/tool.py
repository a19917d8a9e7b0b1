"""A command whose CPU time and peak memory are measured."""

import os
import signal
import tempfile
from typing import Sequence

from harness.daemon import children_of
from harness.process import Argument, Process


class Tool(Process):
    """It runs under time(1), since a child of Python starts out with Python's peak as its own.
    Its figures are there once it is closed."""

    def __init__(self, command: Sequence[Argument]) -> None:
        self._report = tempfile.NamedTemporaryFile()
        self.peak_bytes = 0
        super().__init__(["time", "--quiet", "--format=%M", "--output", self._report.name,
                          *command])

    @property
    def command_pid(self) -> int:
        return children_of(self.pid)[0]

    def interrupt(self) -> None:
        os.kill(self.command_pid, signal.SIGINT)
        self.wait()

    @property
    def cpu_seconds(self) -> float:
        assert self.usage
        return self.usage.ru_utime + self.usage.ru_stime

    def close(self) -> None:
        super().close()
        with self._report:
            self.peak_bytes = 1024 * int(self._report.read() or 0)


def run_tool(*command: Argument) -> tuple[Tool, str]:
    """Also gives what it printed."""
    with Tool(command) as tool:
        assert tool.wait() == 0, tool.describe()
        return tool, tool.stdout
