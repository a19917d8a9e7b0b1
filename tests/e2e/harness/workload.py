"""Starts and steers the programs of tests/workloads."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Optional, Sequence

from .jdk import Jdk
from .process import Argument, Process

CHECKOUT = Path(__file__).resolve().parents[3]
SOURCES = CHECKOUT / "tests/workloads"
WORKLOADS = Path(os.environ.get("MIXSTACK_WORKLOADS", CHECKOUT / "build/workloads")).resolve()


class Workload(Process):
    """Once built, it is warmed up and idle, and waits for commands."""

    def __init__(self, command: Sequence[Argument]) -> None:
        super().__init__(command)
        self._commands_sent = 0
        try:
            self.wait_for('"ready"', lambda: re.search(r"^ready\n", self.stdout, re.MULTILINE))
        except BaseException:
            self.close()
            raise

    def begin(self, *words: Argument) -> None:
        """Sends a command, and does not wait for it."""
        self.write_line(" ".join(str(word) for word in words))
        self._commands_sent += 1

    def run(self, *words: Argument) -> dict[str, str]:
        """Has a command carried out, and returns the pairs of its answer."""
        self.begin(*words)
        answer = self.wait_for(f"the answer to {words}", self._last_answer)
        return dict(pair.split("=", 1) for pair in answer.split())

    def _last_answer(self) -> Optional[str]:
        answers: list[str] = re.findall(r"^done(.*)\n", self.stdout, re.MULTILINE)
        return answers[-1] if len(answers) == self._commands_sent else None


def start_native(name: str) -> Workload:
    return Workload([WORKLOADS / name])


def start_java(jdk: Jdk, main_class: str, *jvm_flags: str) -> Workload:
    return Workload([jdk.java, *jvm_flags, "-cp", WORKLOADS / "classes", f"workloads.{main_class}"])


def start_mixed(jdk: Jdk, *jvm_flags: str, depth: int = 300, unpack: bool = False) -> Workload:
    return start_java(jdk, "Mixed", *jvm_flags, f"-Dlibrary={WORKLOADS / 'libmixed.so'}",
                      f"-Ddepth={depth}", f"-Dunpack={unpack}")
