"""Every recording of a JVM has its pauses. The JVM's own log is the truth."""

import json
import re
import time
from contextlib import ExitStack

import pytest

from harness import mixstack
from harness.features import COLLECTORS
from harness.jdk_copy import copy_jdk, strip_libjvm
from harness.safepoint_log import SafepointLog
from harness.workload import start_java

MS = 10**6
HEAP = ("-Xms160m", "-Xmx160m", "-Xmn32m")
SERIAL, G1, NO_COUNTERS = "-XX:+UseSerialGC", "-XX:+UseG1GC", "-XX:-UsePerfData"
FULL_COLLECTIONS = 3
# A line of the log is written a moment after its pause, and a busy machine can make that long.
LOG_DELAY_NS = 250 * MS


def convert(path, *flags):
    result = mixstack.run("convert", path, *flags)
    assert result.status == 0, result.stderr
    return result.stdout


class Recording:
    """One capture of a JVM for each of `variants`, which maps a name to flags."""

    def __init__(self, jdk, folder, variants, *capture_flags):
        self.path = folder / "pauses.pb.gz"
        logs = {name: SafepointLog(jdk, folder / f"{name}.log") for name in variants}
        with ExitStack() as stack:
            jvms = {name: stack.enter_context(
                start_java(jdk, "Pausing", *HEAP, *flags, *logs[name].flags))
                for name, flags in variants.items()}
            self.pids = {name: jvm.pid for name, jvm in jvms.items()}
            capture = stack.enter_context(mixstack.Capture(
                "record", "-p", ",".join(map(str, self.pids.values())), "-f", self.path,
                *capture_flags)).settle()
            # JDK 8 may hold a line back for long, so only its time tells that it is from before.
            settled_ns = time.time_ns()
            self._run(jvms, [("dump",), ("keep", 400), ("litter", 64),
                             *[("collect",)] * FULL_COLLECTIONS, ("dump",), ("dump",)])
            # The last pause may not have ended yet, as the JVM counts.
            self.logged = {name: [pause for pause in log.read()[:-1]
                                  if pause.end_unix_ns - pause.duration_ns > settled_ns]
                           for name, log in logs.items()}
            self.result = capture.stop()
        assert self.result.status == 0, self.result.stderr
        self.pauses = json.loads(convert(self.path, "-o", "json"))["pauses"]

    @staticmethod
    def _run(jvms, commands):
        for command in commands:
            for jvm in jvms.values():
                jvm.begin(*command)
            for jvm in jvms.values():
                jvm.answer()

    def of(self, name, **wanted):
        return [pause for pause in self.pauses["list"]
                if pause["pid"] == self.pids[name] and wanted.items() <= pause.items()]

    def matches(self, name):
        """Pairs of a logged pause and ours. Only short ones may have none."""
        for logged in self.logged[name]:
            near = [pause for pause in self.of(name) if LOG_DELAY_NS >
                    abs(pause["start_unix_ns"] + pause["duration_ns"] - logged.end_unix_ns)]
            assert near or logged.duration_ns < 10 * MS, (name, logged, self.of(name))
            if near:
                yield logged, min(near, key=lambda pause:
                                  abs(pause["duration_ns"] - logged.duration_ns))


def agrees(logged, pause):
    return abs(pause["duration_ns"] - logged.duration_ns) <= max(2 * MS, logged.duration_ns / 20)


@pytest.fixture(scope="module")
def recording(jdk, tmp_path_factory):
    """Each collector, of which one has no counters and one has them in private memory.
    On JDK 8, the VM thread of a third has no name."""
    more = {"G1": (NO_COUNTERS,), "Parallel": ("-XX:+PerfDisableSharedMem",),
            "Serial": (f"-Dunnamed={jdk.version == 8}",)}
    variants = {collector.name: (*collector.flags, *more.get(collector.name, ()))
                for collector in COLLECTORS if collector.is_in(jdk)}
    return Recording(jdk, tmp_path_factory.mktemp("pauses"), variants)


def test_pauses_agree_with_the_log_of_each_collector(jdk, recording):
    for name in recording.pids:
        matches = list(recording.matches(name))
        assert len(matches) >= FULL_COLLECTIONS, (name, recording.logged[name])
        for logged, pause in matches:
            if logged.duration_ns < 10 * MS:
                continue
            if jdk.version >= 13:
                assert (pause["duration_ns"], pause["operation"]) == \
                    (logged.duration_ns, logged.operation), name
            # An older JVM takes its own last stamp after it has written the line.
            assert pause["duration_ns"] >= logged.duration_ns or agrees(logged, pause), name
        assert sum(agrees(*match) for match in matches) > len(matches) / 2, (name, matches)


def test_collections_have_their_causes_and_other_pauses_have_none(recording):
    for name, young in (("Serial", "Allocation Failure"), ("Parallel", "Allocation Failure"),
                        ("G1", "G1 Evacuation Pause")):
        assert len(recording.of(name, cause="System.gc()")) == FULL_COLLECTIONS, recording.of(name)
        assert recording.of(name, cause=young), recording.of(name)
    for pause in recording.pauses["list"]:
        assert pause["operation"] != "ThreadDump" or pause["cause"] is None, pause
    assert recording.of("G1", cause="System.gc()", operation="G1CollectFull")


def test_summary_and_report_name_the_longest_pause_and_a_cut_keeps_it(recording):
    longest = max(recording.pauses["list"], key=lambda pause: pause["duration_ns"])
    name = re.escape(longest["cause"] or longest["operation"] or "")
    reason = f"{name}.* in pid {longest['pid']}"
    summary = re.search(rf"pauses: ([\d,]+), for .* at ([\d:.]+), for .*{reason}",
                        recording.result.stderr)
    assert summary and int(summary[1].replace(",", "")) == recording.pauses["count"]

    start_ns = json.loads(convert(recording.path, "-o", "json"))["start_unix_ns"]
    offset_us = (longest["start_unix_ns"] + longest["duration_ns"] // 2 - start_ns) // 1000
    part = convert(recording.path, "--from", f"{offset_us}us", "--to", f"{offset_us + 1}us",
                   "-o", "text")
    assert re.search(rf"^  Pauses +\d, .* at {summary[2]}", part, re.M)
    assert longest["duration_ns"] < 10 * MS or re.search(rf"^  {summary[2]} .*{reason}", part, re.M)


def test_stripped_jvm_gives_what_it_can_and_says_what_is_missing(one_jdk, tmp_path):
    stripped = copy_jdk(one_jdk, tmp_path / "jdk")
    strip_libjvm(stripped)
    recording = Recording(stripped, tmp_path, {"usual": (SERIAL,), "bare": (G1, NO_COUNTERS)},
                          "-e", "offcpu")

    matches = list(recording.matches("usual"))
    assert sum(agrees(*match) for match in matches) > len(matches) / 2, matches
    assert len(recording.of("usual", cause="System.gc()", operation=None)) == FULL_COLLECTIONS
    assert len(recording.of("bare", cause="unknown GC cause")) >= FULL_COLLECTIONS
    for words in ("VM operations have no names", "only collections are listed"):
        assert words in recording.pauses["missing"] and words in recording.result.stderr
