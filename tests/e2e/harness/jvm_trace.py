"""Compares stacks with the JVM's own stack trace, as Leaf.java answers with it."""

from __future__ import annotations

import re

from .folded import Profile, Stack, is_whole

# Unless told so, the JVM leaves lambda classes and method handles' frames out of its traces.
SHOW_HIDDEN_FRAMES = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames")
# With that flag, the line of a method that has no line table is this plus the bytecode index.
NO_LINE = 1_000_000
ANNOTATED = re.compile(r"(.*)(_\[[01ji]\])")
TRACE_FLAGS = ("--lines", "-a", "-t")


def expected_frames(trace: str) -> list[str]:
    frames = []
    for element in trace.split(";"):
        class_name, method, line = element.split(",")
        # A hidden class ends in "/" and a number, and a lambda's may have a counter before that.
        class_name = re.sub(r"(?<=\$\$Lambda)\$\d+$", "", class_name.partition("/")[0])
        position = f":{line}" if 0 < int(line) < NO_LINE else ""
        frames.append(f"{class_name.replace('.', '/')}.{method}{position}")
    return frames


def java_frames(stack: Stack) -> list[str]:
    """Those of a stack recorded with -a, without their annotations."""
    return [match[1] for match in map(ANNOTATED.fullmatch, stack) if match]


def require_trace(profile: Profile, answer: dict[str, str]) -> Profile:
    """Checks every sample of that spin, in a profile recorded with TRACE_FLAGS. Returns them."""
    expected = expected_frames(answer["trace"])
    spinning = profile.of_thread(answer["tid"]).under("leaf_burn")
    assert spinning.total > 0, f"thread {answer['tid']} was not seen to spin: {profile}"
    for stack in spinning.values:
        assert java_frames(stack) == expected, "\n".join(stack)
    spinning.require(1, is_whole)
    return spinning
