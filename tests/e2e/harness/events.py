"""Records one event at its defaults."""

from . import mixstack
from .process import Argument, Process


def record_event(target: Process, event: str, *flags: Argument) -> mixstack.Capture:
    return mixstack.Capture("record", "-p", target.pid, "-e", event, *flags).settle()
