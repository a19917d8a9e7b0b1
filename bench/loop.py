"""A JVM that runs a fixed loop under a chosen number of compiled frames."""

from pathlib import Path

from harness.workload import Workload, compile_commands

from .programs import Setting, start_app

# The compiler has seen these depths. Any other would have a method compiled again.
DEPTHS = (10, 60, 1000)


def _write_ladder(folder: Path, rungs: int) -> Path:
    """Each rung is a method that calls the next, or the loop once the depth is reached."""
    methods = "".join(
        f"    static long rung{number}(int depth, int turns) {{ return depth > 1 ? "
        f"rung{(number + 1) % rungs}(depth - 1, turns) + 1 : Loop.turn(turns); }}\n"
        for number in range(rungs))
    file = folder / "Ladder.java"
    file.write_text(f"package workloads;\n\nfinal class Ladder {{\n{methods}}}\n")
    return file


def start_loop(setting: Setting, rungs: int = max(DEPTHS)) -> Workload:
    flags = compile_commands(*(f"dontinline,workloads/{method}" for method in (
        "Ladder.*", "Loop.recurse", "Loop.turn", "Loop.descend")))
    return start_app(setting.with_flags(*flags, "-Xbatch"), "Loop", [], *map(str, DEPTHS),
                     generated=[_write_ladder(setting.folder, rungs)])


def loop_speed(jvm: Workload, seconds: float, depth: int, is_recursive: bool,
               threads: int = 1) -> float:
    jvm.begin("run", round(1000 * seconds), depth, int(is_recursive), threads)
    return float(jvm.answer_after(seconds)["speed"])
