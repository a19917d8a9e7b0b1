"""Waits, pauses and throttling with known times, as JFR events."""

import re
from datetime import datetime

import pytest

from harness import jfr, mixstack
from harness.features import JAVA_21
from harness.pprof import encode_text

pytestmark = pytest.mark.untimed

MS = 10**6
START = 1000 * 10**9
WAITER = "location_ids: [2, 1] labels { key: 8 text: 9 } labels { key: 10 number: 7 }"
# One wait of 300 ms in two parts, and then three that were added up to 30 ms.
LOCKS = f"""
strings: ["", "contentions", "count", "delay", "nanoseconds", "app/Shop.buy", "app/Stock", "java",
          "thread", "buyer", "tid", "refresher"]
sample_types: [{{ type: 1 unit: 2 }}, {{ type: 3 unit: 4 }}]
locations {{ id: 1 kind: 7 lines {{ function_id: 1 }} }} functions {{ id: 1 name: 5 }}
locations {{ id: 2 kind: 7 lines {{ function_id: 2 }} }} functions {{ id: 2 name: 6 }}
samples {{ {WAITER} values: [4, {330 * MS}]
  times {{ steps: [{START // MS + 100}, 200, 700] values: [{200 * MS}, {100 * MS}, {30 * MS}]
          counts: [1, 0, 3] spans_ns: [{200 * MS}, {100 * MS}, {300 * MS}] }} }}
long_waits {{ unix_ns: {START + 100 * MS} duration_ns: {300 * MS} is_for_lock: true
  waiter {{ {WAITER} }} holder {{ labels {{ key: 8 text: 11 }} labels {{ key: 10 number: 8 }} }} }}
start_unix_ns: {START} duration_ns: {2000 * MS}
capture {{ event: "lock" time_resolution_ns: {MS} notes: "something is missing"
  pauses {{ has_jvm: true
    series {{ pid: 5 operation: "G1CollectFull" cause: "System.gc()"
             steps_ns: {START + 500 * MS} paused_ns: {42 * MS} reach_ns: {2 * MS} }}
    series {{ pid: 5 operation: "ThreadDump" steps_ns: {START + 700 * MS} paused_ns: {5 * MS} }}
    series {{ kind: 1 pid: 5 cgroup: "/shop" steps_ns: [{START}, {1000 * MS}]
             paused_ns: [{60 * MS}, {20 * MS}] count_less_one: [2, 0] }} }} }}
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jfr")
    (folder / "lock.pb").write_bytes(encode_text(LOCKS))
    result = mixstack.run("convert", "lock.pb", "-f", "lock.jfr", cwd=folder)
    assert result.status == 0, result.stderr
    return folder / "lock.jfr"


@pytest.fixture(scope="module")
def events(one_jdk, path):
    return jfr.read_events(one_jdk, path)


def span(event):
    """Its start and length, in milliseconds."""
    start = datetime.fromisoformat(event["startTime"]).timestamp()
    return round(start * 1000) - START // MS, jfr.nanoseconds(event["duration"]) / MS


def test_wait_in_parts_is_one_event_with_its_holder_and_a_sum_is_several(events):
    waits = sorted(events["jdk.JavaMonitorEnter"], key=span)
    assert list(map(span, waits)) == [(100, 300), (1000, 10), (1100, 10), (1200, 10)]
    assert [wait["previousOwner"] and wait["previousOwner"]["javaName"] for wait in waits] == [
        "refresher", None, None, None]
    assert set(map(jfr.stack_of, waits)) == {("app/Shop.buy", "app/Stock")}


def test_each_pause_is_an_operation_and_only_a_collection_is_a_gc_pause(events):
    assert {event["operation"]: span(event) for event in events["jdk.ExecuteVMOperation"]} == {
        "G1CollectFull": (502, 40), "ThreadDump": (700, 5)}
    assert list(map(span, events["jdk.SafepointBegin"])) == [(500, 2)]
    (pause,), (collection,) = events["jdk.GCPhasePause"], events["jdk.GarbageCollection"]
    assert span(pause) == span(collection) == (502, 40) and pause["gcId"] == collection["gcId"]
    assert collection["cause"] == "System.gc()"


@pytest.mark.needs(JAVA_21)
def test_views_of_collections_and_safepoints_have_only_what_is_known(jdk, path):
    def cells(view):
        row = jfr.run(jdk, "view", "--width", "200", view, path).strip().splitlines()[-1]
        return re.findall(r"[\d.]+ ms|\S+", row)[1:]

    # The column that held the generation has the collection's name from JDK 26.
    kind = "G1CollectFull" if jdk.version >= 26 else "Unknown"
    assert cells("gc") == ["1", kind, "N/A", "N/A", "40.0 ms"]
    duration, to_stop, *unknown = cells("safepoints")
    assert (duration, to_stop, set(unknown)) == ("42.0 ms", "2.00 ms", {"N/A"})


def test_throttling_counters_rise_and_notes_are_kept(events):
    assert sorted((event["cpuThrottledSlices"], jfr.nanoseconds(event["cpuThrottledTime"]))
                  for event in events["jdk.ContainerCPUThrottling"]) == [(3, 60 * MS), (4, 80 * MS)]
    assert any("something is missing" in event["message"] for event in events["profiler.Log"])
