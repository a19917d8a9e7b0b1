"""Runs `mixstack daemon` with everything that it touches in one folder."""

from __future__ import annotations

import gzip
import json
import re
import signal
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Sequence

from . import http, mixstack
from .process import Argument
from .workload import WORKLOADS

SKIPPABLE_FRAME = 0x184D2A50
WINDOW_NAME = re.compile(r"(?P<event>[a-z]+)_(?P<start>\d{8}T\d{6}\.\d{3}Z)_(?P<ms>\d+)ms_"
                         r"(?P<first>\d+)-(?P<last>\d+)\.pb\.zst")


def stored_files(store: Path, event: str = "cpu") -> list[re.Match[str]]:
    """The parts of each file's name, in the order of their numbers."""
    names = (WINDOW_NAME.fullmatch(path.name) for path in store.glob(f"{event}_*"))
    return sorted(filter(None, names), key=lambda name: int(name["last"]))


def fill_store(store: Path, profile: Path, start: Argument, count: int, *, window: str = "10s",
               interval: str = "50ms", samples: int = 100, tend: bool = False,
               timed: bool = True, services: int = 0) -> None:
    """Adds windows of the past, whose samples are drawn from `profile` and spaced evenly."""
    subprocess.run([WORKLOADS.parent / "tests/tools/fill_store", store, profile, str(start),
                    str(count), window, interval, str(samples), *(["tend"] if tend else []),
                    *([] if timed else ["untimed"]), f"services={services}"], check=True)


def store_leak_report(store: Path, pprof: Path, start_ms: int, length_ms: int, number: int,
                      first: int = 0) -> None:
    """As docs/store.md lays a file out. The leak watch would take much longer to make one."""
    report = json.loads(mixstack.run("convert", pprof, "-o", "json").stdout)
    start = re.sub("[-:]", "", http.iso(start_ms))
    header = struct.pack("<II8sQQQQ", SKIPPABLE_FRAME, 40, b"mixstack", 1, report["total"], 0,
                         report["duration_ns"] or 0)
    packed = subprocess.check_output(["zstd"], input=gzip.decompress(pprof.read_bytes()))
    name = f"leaks_{start}_{length_ms}ms_{first or number}-{number}.pb.zst"
    (store / name).write_bytes(header + packed)


def children_of(pid: int) -> list[int]:
    """The oldest first."""
    def birth(status: Path) -> int:
        return int((status.parent / "stat").read_text().rpartition(")")[2].split()[19])

    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text(errors="replace"):
                found.append((birth(status), int(status.parent.name)))
    return [child for _, child in sorted(found)]


def child_named(pid: int, name: str) -> int:
    child, = (each for each in children_of(pid)
              if Path(f"/proc/{each}/comm").read_text().strip() == name)
    return child


class Daemon(mixstack.Capture):
    """Once built, it is sampling and listening. `flags` name the target; `config` is the text of
    its configuration. Windows last 1 s and samples 2 ms, unless either says otherwise."""

    def __init__(self, folder: Path, *flags: Argument, config: str = "",
                 program: Sequence[Argument] = (mixstack.BINARY,)) -> None:
        self.store = folder / "store"
        self.socket = folder / "socket"
        self.config = folder / "mixstack.conf"
        self.config.write_text(config)
        defaults: list[Argument] = ["--config", self.config, "--store", self.store]
        for key, flag, value in (("socket", "--socket", self.socket), ("window", "--window", "1s"),
                                 ("interval", "-i", "2ms")):
            if not re.search(rf"^\s*{key}\s*=", config, re.MULTILINE | re.IGNORECASE):
                defaults += [flag, str(value)]
        super().__init__("daemon", *defaults, *flags, program=program)

    def last_window(self) -> int:
        return max((int(name["last"]) for name in stored_files(self.store)), default=0)

    def wait_for_windows(self, count: int = 2) -> None:
        """After two more windows, the store holds all that happened before the call."""
        wanted = self.last_window() + count
        self.wait_for("windows", lambda: self.last_window() >= wanted or None)

    def wait_for_log(self, pattern: str, after: int = 0) -> re.Match[str]:
        return self.wait_for(pattern, lambda: re.search(pattern, self.stderr[after:]))

    def reload(self, config: str) -> str:
        """Returns the line that says how it went."""
        logged = len(self.stderr)
        self.config.write_text(config)
        self.send_signal(signal.SIGHUP)
        return self.wait_for_log(r".*(reloaded|keeping the old).*\n", logged)[0]

    def query(self, *flags: Argument) -> mixstack.Result:
        return mixstack.run("query", "--store", self.store, *flags)
