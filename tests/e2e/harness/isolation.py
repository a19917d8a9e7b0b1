"""What containers are made of: namespaces and cgroups, made by a test for its own processes."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .jdk import Jdk
from .process import Argument, Process
from .workload import WORKLOADS, Workload

OWN_PIDS = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
NOBODY = 65534


def unique_name() -> str:
    """No other process on the machine has it, and it fits the kernel's 15 bytes."""
    return f"mx{secrets.token_hex(5)}"


def child_of(process: Process) -> int:
    """The program that unshare or nsenter has forked."""
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{process.pid}\n" in status.read_text(errors="replace"):
                return int(status.parent.name)
        except OSError:
            continue
    raise AssertionError(f"there is no child of {process.describe()}")


def with_tmp(folder: Path) -> list[Argument]:
    """Goes before a command that is to see `folder` as /tmp. That may hide the checkout."""
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /tmp && exec "$@"', folder]


class Container(Workload):
    """A workload that is pid 1 of its own namespace, with `folder` as its /tmp."""

    def __init__(self, folder: Path, *command: Argument) -> None:
        super().__init__([*OWN_PIDS, *with_tmp(folder), *command])
        self.outer_pid = child_of(self)


def start_contained_java(jdk: Jdk, folder: Path, main_class: str, *jvm_flags: str) -> Container:
    shutil.copytree(WORKLOADS / "classes", folder / "classes")
    return Container(folder, jdk.java, *jvm_flags, "-cp", "/tmp/classes", f"workloads.{main_class}")


class PidNamespace(Workload):
    """An idle pid 1. A command joins it by having `enter` before it."""

    def __init__(self) -> None:
        super().__init__([*OWN_PIDS, "sh", "-c", "echo ready; read -r line"])
        self.enter: list[Argument] = ["nsenter", "--pid", "--mount", "--target", child_of(self)]

    def set_next_pid(self, pid: int) -> None:
        script = f"echo {pid - 1} > /proc/sys/kernel/ns_last_pid"
        with Process([*self.enter, "sh", "-c", script]) as shell:
            assert shell.wait() == 0, shell.describe()


def inner_pid(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("NSpid:")[2]
               .partition("\n")[0].split()[-1])


def hierarchies() -> list[Path]:
    """The mounts of cgroups that limit nothing: the unified one first, then systemd's old one."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return [*(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"),
            *(Path(mount[1]) for mount in mounts if "name=systemd" in mount[3].split(","))]


@contextmanager
def cgroup_tree(hierarchy: Path) -> Iterator[Path]:
    """A new cgroup. It is removed with those below it, which must be empty by then."""
    top = hierarchy / unique_name()
    top.mkdir()
    try:
        yield top
    finally:
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)


def place_for_memory_limits() -> tuple[int, Path, Path]:
    """The version, the mount, and a cgroup whose children may have memory limits."""
    own = re.search(r"^\d+:memory:(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    if own:
        return 1, Path("/sys/fs/cgroup/memory"), Path(own[1])
    # In version 2, only the root may have both processes and such children.
    return 2, Path("/sys/fs/cgroup"), Path("/")


@contextmanager
def memory_cgroup(limit_bytes: int) -> Iterator[Path]:
    """A new cgroup whose processes are killed at the limit, not swapped out."""
    version, mount, base = place_for_memory_limits()
    if version == 2:
        (mount / "cgroup.subtree_control").write_text("+memory")
    limit, swap = (("memory.limit_in_bytes", "memory.swappiness") if version == 1
                   else ("memory.max", "memory.swap.max"))
    with cgroup_tree(mount / base.relative_to("/")) as cgroup:
        (cgroup / limit).write_text(str(limit_bytes))
        if (cgroup / swap).exists():
            (cgroup / swap).write_text("0")
        yield cgroup


def move(pid: int, cgroup: Path) -> None:
    cgroup.mkdir(parents=True, exist_ok=True)
    (cgroup / "cgroup.procs").write_text(str(pid))
