"""The packaged service, under the systemd of a test machine."""

from __future__ import annotations

import subprocess
import time
from pathlib import Path
from typing import Callable

from .folded import Profile
from .process import PATIENCE, Argument

CONFIG = Path("/etc/mixstack/mixstack.conf")
STORE = Path("/var/lib/mixstack")
SOCKET = Path("/run/mixstack/mixstack.sock")


def as_nobody(*groups: str) -> list[Argument]:
    return ["setpriv", "--reuid=65534", "--regid=65534",
            f"--groups={','.join(groups)}" if groups else "--clear-groups"]


def in_unit(name: str) -> list[Argument]:
    """Goes before a command, which keeps its pid and its files."""
    return ["systemd-run", "--quiet", "--scope", f"--unit={name}"]


def run(*command: Argument) -> subprocess.CompletedProcess[str]:
    """Sleeps until it ends. Polling would take one of the machine's two slow CPUs."""
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd="/",
                          timeout=PATIENCE)


def systemctl(verb: str) -> int:
    return run("systemctl", verb, "mixstack.service").returncode


def state() -> dict[str, str]:
    lines = run("systemctl", "show", "mixstack.service").stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def journal() -> str:
    return run("journalctl", "--unit=mixstack.service", "--output=short-monotonic").stdout


def wait_until(what: str, test: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not test():
        assert time.monotonic() < deadline, f"waited in vain for {what}:\n{journal()}"
        time.sleep(0.5)


def query(*flags: Argument) -> Profile:
    """Empty while the store has nothing that fits."""
    return Profile.parse(run("mixstack", "query", *flags).stdout)
