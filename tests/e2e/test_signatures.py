"""--signatures tells overloads apart."""

import re
from pathlib import Path

import pytest

from harness import mixstack
from harness.consumers import go_pprof
from harness.thread_dump import by_name, json_dump, text_dump
from harness.workload import start_java

pytestmark = pytest.mark.untimed

ENCODE = "workloads/Eventful.encode"
OVERLOADS = {f"{ENCODE}()", f"{ENCODE}(int,long[][])",
             f"{ENCODE}(java/lang/String,workloads/Eventful$Stock[])"}


def overloads(path, *flags):
    return {frame for frame in mixstack.run("convert", path, *flags).profile.frames
            if frame.startswith(ENCODE)}


def test_overloads_are_apart_only_on_request(jdk, one_jdk, tmp_path):
    path = tmp_path / "cpu.pb.gz"
    with start_java(jdk, "Eventful") as jvm, \
            mixstack.record(jvm, "--signatures", "-f", path) as capture:
        jvm.run("all")
        assert capture.stop().status == 0
    assert overloads(path, "--signatures") == OVERLOADS
    assert overloads(path) == {ENCODE}
    if jdk == one_jdk:
        shown = go_pprof(path, "-traces")
        assert all(name in shown for name in OVERLOADS)
        mixstack.run("convert", path, "--signatures", "-f", tmp_path / "cpu.folded")
        assert overloads(tmp_path / "cpu.folded") == OVERLOADS


def test_input_without_them_gets_a_warning(tmp_path):
    (tmp_path / "in.folded").write_text("app/Codec.encode 1\n")
    result = mixstack.run("convert", tmp_path / "in.folded", "--signatures")
    assert result.stdout == "app/Codec.encode 1\n" and "were not recorded" in result.stderr


def test_leaks_top_threads_and_perfmap_take_the_flag(one_jdk):
    with start_java(one_jdk, "UnsafeLeak", "-Xbatch") as jvm:
        perf_map = Path(f"/tmp/perf-{jvm.pid}.map")
        assert mixstack.run("perfmap", jvm.pid, "--signatures").status == 0
        names = perf_map.read_text()
        perf_map.unlink()
        assert " workloads/UnsafeLeak.compiledGrow(long)\n" in names
        assert re.search(r"\tat workloads.UnsafeLeak.main\(java.lang.String\[]\)\(UnsafeLeak.java:",
                         text_dump(jvm, "--signatures", "--quick"))
        frames = by_name(json_dump(jvm, "--signatures", "--quick"))["main"]["frames"]
        assert any(frame.startswith("workloads/Commands.serve(workloads/Commands$Handler):")
                   for frame in frames), frames
        with mixstack.leaks(jvm, *mixstack.EVERY_BLOCK, "--signatures") as capture:
            jvm.run("leakDirectly", 10, 1 << 20)
            assert "workloads/UnsafeLeak.leakDirectly(int,int)" in capture.stop().profile.frames
        with mixstack.Capture("top", "-p", jvm.pid, "-i", "1ms", "-n", 999, "--signatures") as top:
            jvm.run("growAndFree", 3_000_000, 64)
            assert "workloads/UnsafeLeak.growAndFree(int,int)" in top.stop().stdout
