"""A Java frame bears its own name, also where classes are unloaded or redefined."""

import pytest

from harness import mixstack
from harness.folded import has_chain
from harness.jvm_trace import SHOW_HIDDEN_FRAMES, TRACE_FLAGS, java_frames, require_trace
from harness.unsafe import unsafe_blocks
from harness.workload import WORKLOADS, compile_commands, start_java

TURNS = 16
TWINS = {"Castor": "Pollux", "Pollux": "Castor"}
HEAT = "workloads/LookAlikes.heat"
LOOK_ALIKE_FLAGS = ("-XX:ReservedCodeCacheSize=4m", "-XX:+UnlockDiagnosticVMOptions",
                    "-XX:+DebugNonSafepoints", "-Xmx64m", *compile_commands(f"exclude,{HEAT}"))

each_mode = pytest.mark.parametrize("mode", [
    pytest.param("-Xint", id="interpreted"), pytest.param("-Xbatch", id="compiled"),
])


def bears_name(stack, twin):
    name = f"workloads/LookAlikes${twin}"
    return has_chain(tuple(java_frames(stack)), (HEAT, f"{name}.applyAsLong", f"{name}.stir{twin}"))


def bears_wrong_name(stack, twin):
    """The other twin's, or that of any other method where the twin's own has to be."""
    frames = java_frames(stack)
    called = stack[stack.index(f"{HEAT}_[0]") + 1:][:1] if HEAT in frames else ()
    return any(TWINS[twin] in frame for frame in frames) or java_frames(called) not in (
        [], [f"workloads/LookAlikes${twin}.applyAsLong"])


def take_turns(jdk, mode, start_capture, block_bytes):
    with start_java(jdk, "LookAlikes", mode, *LOOK_ALIKE_FLAGS) as jvm:
        with start_capture(jvm) as capture:
            answer = jvm.run("turns", TURNS, block_bytes)
            profile = capture.stop().profile
    assert int(answer["unloaded"]) >= TURNS - 1
    return profile, answer


def check_names(stacks, twin, mode):
    stacks.require(1, lambda stack: not bears_wrong_name(stack, twin))
    stacks.require(0.9, lambda stack: bears_name(stack, twin))
    compiled = stacks.matching(rf"{twin}.*_\[[1ji]\]$")
    assert bool(compiled.values) == (mode != "-Xint"), stacks


@each_mode
def test_samples_of_look_alike_classes_are_told_apart(jdk, mode):
    profile, answer = take_turns(jdk, mode, lambda jvm: mixstack.record(jvm, "-t", "-a"), 0)
    for twin in TWINS:
        check_names(profile.of_thread(answer[f"tid{twin}"]), twin, mode)


@each_mode
def test_leaks_of_look_alike_classes_are_told_apart(jdk, mode):
    profile, answer = take_turns(
        jdk, mode, lambda jvm: mixstack.leaks(jvm, *mixstack.EVERY_BLOCK, "-t", "-a"), 4096)
    for twin in TWINS:
        of_thread = profile.of_thread(answer[f"tid{twin}"])
        of_thread.require(1, lambda stack: not bears_wrong_name(stack, twin))
        leaked = unsafe_blocks(of_thread)
        assert leaked.total == int(answer[f"leaked{twin}"]), of_thread
        check_names(leaked, twin, mode)


@each_mode
def test_redefined_class_has_the_lines_of_the_version_that_runs(jdk, mode):
    with start_java(jdk, "Redefiner", mode, *SHOW_HIDDEN_FRAMES, "-Xmx64m",
                    f"-javaagent:{WORKLOADS / 'redefiner.jar'}",
                    f"-Dredefined={WORKLOADS / 'redefined/workloads/Patient.class'}") as jvm:
        with mixstack.record(jvm, *TRACE_FLAGS) as capture:
            answers = [jvm.run("spin", 90) for _ in range(4)]
            profile = capture.stop().profile

    for answer, method in zip(answers, ["viaLeft", "viaRight"] * 2):
        assert f"workloads.Patient,{method}," in answer["trace"]
        require_trace(profile, answer)


@each_mode
def test_names_beyond_ascii_are_utf8(jdk, mode):
    with start_java(jdk, "Names", mode) as jvm, mixstack.record(jvm) as capture:
        jvm.run("spin", 100)
        profile = capture.stop().profile
    profile.under("leaf_burn").require(1, lambda stack: has_chain(stack, (
        "workloads/Names.größe", "workloads/Names.計算", "workloads/Names.𠮷田" + 24 * "𝒳",
        "workloads/Leaf.spin")))
