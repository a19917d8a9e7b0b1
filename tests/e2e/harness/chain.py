"""Runs Chain.java so that each of its methods is run as its name says."""

from .jdk import Jdk
from .jvm_trace import SHOW_HIDDEN_FRAMES
from .process import Argument
from .workload import compile_commands, java_command

# With -Xbatch the warm-up waits for the compilers, however slow the machine.
CHAIN_FLAGS = ("-Xbatch", *SHOW_HIDDEN_FRAMES, *compile_commands(
    "exclude,workloads/Chain.interpreted*", "dontinline,workloads/Chain.compiled*",
    "inline,workloads/Chain.inlined*"))


def chain_command(jdk: Jdk, *jvm_flags: str) -> list[Argument]:
    return java_command(jdk, "Chain", *CHAIN_FLAGS, *jvm_flags)
