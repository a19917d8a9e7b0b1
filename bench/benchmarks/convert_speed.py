"""folded stacks to a flame graph, against flamegraph.pl, in CPU time"""

import random
import tempfile
from pathlib import Path
from typing import Iterator

from harness import mixstack
from harness.consumers import FLAMEGRAPH_PL
from harness.process import Argument

from ..figure import MIB, Figure
from ..tool import run_tool

STACKS = 100_000
RUNS = 3
CALLEES = 6
METHODS = 20_000


def write_stacks(path: Path, count: int) -> None:
    """Distinct walks through a call graph, 20 to 40 frames deep and in no order. They share their
    first frames, as a service's do, and then fan out."""
    rng = random.Random(1)
    names = [f"com/shop/module{i % 97}/Service{i // 8}.handle{i % 8}" for i in range(METHODS)]
    callees = [rng.sample(range(METHODS), CALLEES) for _ in names]
    with path.open("w") as file:
        for number in range(count):
            stack = [0]
            depth = rng.randint(20, 40)
            while len(stack) < depth:
                # The digits of its number steer the last calls, so no two stacks are the same.
                if len(stack) >= depth - 8:
                    number, choice = divmod(number, CALLEES)
                else:
                    choice = int(rng.random() < 0.1)
                stack.append(callees[stack[-1]][choice])
            file.write(f"{';'.join(names[i] for i in stack)} {rng.randint(1, 100)}\n")


def cost(*command: Argument) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    tool, _ = run_tool(*command)
    return tool.cpu_seconds, tool.peak_bytes / MIB


def convert(path: Path) -> tuple[float, float]:
    return min(cost(mixstack.BINARY, "convert", path, "-o", "html") for _ in range(RUNS))


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stacks.folded")
        write_stacks(path, STACKS)
        yield Figure(f"{STACKS:,} stacks", path.stat().st_size / MIB, "MiB")
        seconds, mib = convert(path)
        perl_seconds, perl_mib = cost(*FLAMEGRAPH_PL, path)
        yield Figure("flamegraph.pl", perl_seconds, "s")
        yield Figure("flamegraph.pl's memory", perl_mib, "MiB")
        yield Figure("mixstack", seconds, "s")
        yield Figure("mixstack's memory", mib, "MiB")
        yield Figure("time against flamegraph.pl", 100 * seconds / perl_seconds, "%", aim_below=10)

        write_stacks(path, 10 * STACKS)
        large_seconds, large_mib = convert(path)
        yield Figure("10 times the stacks: time", large_seconds / seconds, "times", aim_below=13)
        yield Figure("10 times the stacks: memory", large_mib / mib, "times", aim_below=13)
