"""The programs of tests/workloads/native.mk, and what binutils says of them."""

from __future__ import annotations

import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Optional, Sequence

from . import mixstack
from .folded import Profile, Stack, has_chain, is_whole
from .process import Argument
from .workload import WORKLOADS, Workload

NATIVE = WORKLOADS / "native"
SERVING = ("main", "commands_serve", "run_line")
BURNER_SPIN = (*SERVING, "run_spin", "repeat", "compute")


def tool(*command: Argument) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def as_offsets(program: Path, file_name: str, functions: Sequence[str]) -> Stack:
    """The frames of these functions in a copy of `program` that has no symbols."""
    lines = (line.split() for line in tool("nm", "--defined-only", program).splitlines())
    addresses = {name: int(address, 16) for address, _, name in lines}
    return tuple(f"{file_name}+{addresses[name]:#x}" for name in functions)


def drop_section_headers(path: Path) -> None:
    with path.open("r+b") as file:
        for offset, size in ((40, 8), (60, 4)):  # e_shoff; e_shnum and e_shstrndx
            file.seek(offset)
            file.write(bytes(size))


def record_commands(workload: Workload, *commands: str) -> Profile:
    with mixstack.record(workload) as capture:
        for command in commands:
            workload.run(command)
        return capture.stop().profile


def record_program(program: Sequence[Argument], *commands: str) -> Profile:
    with Workload(program) as workload:
        return record_commands(workload, *commands)


def record_from_launch(*command: Argument, cwd: Optional[Path] = None) -> Profile:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "cpu.folded")
        result = mixstack.run("record", "-i", "1ms", "-f", output, "--", *command, cwd=cwd)
        assert result.status == 0, result.stderr
        return Profile.parse(output.read_text())


def without_process_names(profile: Profile) -> Profile:
    """A profile of several processes has the name of one before each stack."""
    values: Counter[Stack] = Counter()
    for stack, value in profile.values.items():
        values[stack[1:]] += value
    return Profile(values)


def user_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if not frame.endswith("_[k]"))


def is_unbroken(stack: Stack) -> bool:
    """For programs whose entry is not a C library's, or has no name."""
    return not any(frame.startswith(("[broken:", "[truncated]", "[lost]")) for frame in stack)


def require_chain(profile: Profile, chain: Stack) -> None:
    """Nearly all stacks are whole, most end in `chain`, and its last frame has no other callers."""
    profile.require(0.99, is_whole)
    profile.require(0.5, lambda stack: chain[-1] in stack)
    profile.under(chain[-1]).where(is_unbroken).require(1, lambda stack: has_chain(stack, chain))
