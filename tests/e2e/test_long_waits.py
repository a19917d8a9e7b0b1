"""The longest single waits with their holders, and parts of recordings of waits, against the times
that the workload's threads took themselves."""

import json
from collections import Counter
from contextlib import ExitStack

import pytest

from harness import mixstack
from harness.events import record_event
from harness.folded import Profile
from harness.workload import start_java

MONITOR, REENTRANT, READ_WRITE, SEMAPHORE = range(4)
ASLEEP, BUSY = range(2)
STALLS = [(MONITOR, ASLEEP), (MONITOR, BUSY), (REENTRANT, BUSY), (READ_WRITE, ASLEEP)]
DOING = {ASLEEP: "workloads/Holding.download", BUSY: "workloads/Holding.compute"}
HOLD_MS = 300
MS = 10**6
# Java's times are rounded down to a millisecond, and the two clocks are not read at one moment.
SLACK = 10 * MS
EVENTS = {"lock": (), "offcpu": ("--min-wait", "100ms"), "wall": ("-t",)}


def convert(path, *flags):
    result = mixstack.run("convert", path, *flags)
    assert result.status == 0, result.stderr
    return result


def report_of(path, *flags):
    return json.loads(convert(path, "-o", "json", *flags).stdout)


def times_of(answer):
    return {key: value if key == "name" else int(value) * MS for key, value in answer.items()}


def longest_of(report, truth):
    """The longest wait for a lock of each of the three threads that the stall held up."""
    waits = [[wait for wait in report["longest_waits"]
              if wait["thread"] == f"handler-of-{truth['name']}-{i}" and wait["is_for_lock"]]
             for i in range(3)]
    assert all(waits), (truth, report["longest_waits"])
    return [own[0] for own in waits]


def require_holder(wait, truth, doing):
    holder = wait["holder"]
    assert holder and holder["thread"] == f"refresher-of-{truth['name']}", wait
    assert {"workloads/Holding$Stall.refresh", DOING[doing]} <= set(holder["frames"]), wait
    assert "workloads/Holding.lookUp" in wait["frames"], wait


def record_stalls(jdk, folder, events):
    """Gives a recording of each event, and the truth of each stall."""
    paths = {event: folder / f"{event}.pb.gz" for event in events}
    with start_java(jdk, "Holding") as jvm, ExitStack() as stack:
        captures = [stack.enter_context(record_event(jvm, event, *EVENTS[event], "-f", path))
                    for event, path in paths.items()]
        truths = {stall: times_of(jvm.run("stall", *stall, HOLD_MS))
                  for stall in (*STALLS, (SEMAPHORE, ASLEEP))}
        truths["nap"] = times_of(jvm.run("nap", 2000))
        assert all(capture.stop().status == 0 for capture in captures)
    return paths, truths


def require_stalls(path, truths):
    report = report_of(path)
    for kind, doing in STALLS:
        truth = truths[kind, doing]
        for wait in longest_of(report, truth):
            require_holder(wait, truth, doing)
            end = wait["start_unix_ns"] + wait["duration_ns"]
            assert truth["asked"] - SLACK <= wait["start_unix_ns"], (truth, wait)
            assert end <= truth["ended"] + SLACK and wait["duration_ns"] > HOLD_MS * MS / 2, wait
            assert not (wait["goes_on"] or wait["began_earlier"] or wait["is_routine"]), wait
    assert all(wait["holder"] is None for wait in longest_of(report, truths[SEMAPHORE, ASLEEP]))


def test_stall_has_its_time_its_thread_and_its_holder(jdk, tmp_path):
    paths, truths = record_stalls(jdk, tmp_path, ["lock"])
    require_stalls(paths["lock"], truths)


@pytest.fixture(scope="module")
def recorded(one_jdk, tmp_path_factory):
    return record_stalls(one_jdk, tmp_path_factory.mktemp("waits"), EVENTS)


@pytest.mark.parametrize("event", ["offcpu", "wall"])
def test_profile_of_all_waits_has_the_holders_too(recorded, event):
    paths, truths = recorded
    require_stalls(paths[event], truths)


def test_threads_that_only_sleep_do_not_crowd_out_a_stall(recorded):
    path = recorded[0]["offcpu"]
    waits = report_of(path)["longest_waits"]
    sleeps = [wait for wait in waits
              if wait["thread"].startswith("housekeeper") and "[runqueue]" not in wait["frames"]]
    # Each has slept several times. That its first sleep is routine shows only if the next follows.
    stalls = Counter(wait["thread"] for wait in sleeps if not wait["is_routine"])
    assert any(wait["is_routine"] for wait in sleeps) and set(stalls.values()) <= {1}, stalls
    assert not any(wait["thread"] == "Finalizer" for wait in waits)
    text = convert(path, "-o", "text", "--no-idle", "--java", "-I", "lookUp|keepHouse").stdout
    assert text.index('Held by "refresher-of-stall-') < text.rindex("housekeeper"), text


def test_page_lists_the_stalls_with_their_holders(recorded, browser, tmp_path):
    convert(recorded[0]["lock"], "-f", tmp_path / "lock.html")
    rows = browser.open(tmp_path / "lock.html").texts("#wait-rows tr")
    assert any('"handler-of-stall-0-asleep-' in row
               and 'Held by "refresher-of-stall-0-asleep"' in row for row in rows), rows


def test_list_obeys_filters_and_ranges(recorded):
    paths, truths = recorded
    assert "The holder is not known" in convert(paths["lock"], "-o", "text", "-I", "Semaph").stdout
    assert report_of(paths["lock"], "-X", "Holding")["longest_waits"] == []
    truth = truths[MONITOR, ASLEEP]
    to = truth["released"] - SLACK - report_of(paths["lock"])["start_unix_ns"]
    part = report_of(paths["lock"], "--to", f"{to // 1000}us")
    assert longest_of(part, truth) == longest_of(report_of(paths["lock"]), truth)
    assert not any("busy" in wait["thread"] for wait in part["longest_waits"]), part


def cut(path, begin, end, *flags):
    start = report_of(path)["start_unix_ns"]
    return convert(path, "--from", f"{(begin - start) // 1000}us",
                   "--to", f"{(end - start) // 1000}us", *flags).profile


@pytest.mark.parametrize("event", EVENTS)
def test_wait_counts_for_the_part_of_it_that_lies_in_the_range(recorded, event):
    paths, truths = recorded
    end = truths[READ_WRITE, ASLEEP]["released"] - SLACK
    part = cut(paths[event], end - 50 * MS, end)
    assert part.under("workloads/Holding.lookUp").total == 3 * 50 * MS, part


def require_parts_to_add_up(path, *flags):
    middle = f"{report_of(path)['duration_ns'] // 2000}us"
    parts = [convert(path, bound, middle, *flags).profile for bound in ("--to", "--from")]
    summed = Profile(dict(Counter(parts[0].values) + Counter(parts[1].values)))

    def is_timed(stack):
        return stack != ("[lost]",)

    assert summed.total > 0
    assert summed.where(is_timed) == convert(path, *flags).profile.where(is_timed)


@pytest.mark.parametrize("flags", [(), ("--count",)])
@pytest.mark.parametrize("event", EVENTS)
def test_parts_add_up_exactly(recorded, event, flags):
    require_parts_to_add_up(recorded[0][event], *flags)


def test_frequent_waits_stay_in_their_time(recorded):
    paths, truths = recorded
    part = cut(paths["wall"], truths["nap"]["asked"] - SLACK, truths["nap"]["ended"] + SLACK)
    naps = convert(paths["wall"]).profile.under("workloads/Holding.nap")
    assert naps.total > 2000 * 50_000 / 2 and part.under("workloads/Holding.nap") == naps


def test_allocations_keep_their_time(one_jdk, tmp_path):
    path = tmp_path / "alloc.pb.gz"
    with start_java(one_jdk, "Holding", "-Xmx64m") as jvm, \
            record_event(jvm, "alloc", "--budget", "off", "-f", path) as capture:
        first = times_of(jvm.run("allocate", 100))
        jvm.run("nap", 1000)
        second = times_of(jvm.run("allocate", 300))
        assert capture.stop().status == 0
    require_parts_to_add_up(path)
    for truth, megabytes in ((first, 100), (second, 300)):
        part = cut(path, max(truth["asked"] - SLACK, report_of(path)["start_unix_ns"]),
                   truth["ended"] + SLACK)
        assert part.total == pytest.approx(megabytes << 20, rel=0.2), part


def test_hang_from_before_the_start_has_its_holder(one_jdk):
    with start_java(one_jdk, "Holding") as jvm:
        truths = {hang: times_of(jvm.run("stall", *hang, 0))
                  for hang in ((MONITOR, ASLEEP), (REENTRANT, ASLEEP), (MONITOR, BUSY))}
        with record_event(jvm, "offcpu", "-o", "json") as capture:
            # The busy holder gets as much CPU time as this one, which is enough for many ticks.
            jvm.run("stall", SEMAPHORE, BUSY, HOLD_MS)
            report = json.loads(capture.stop().stdout)
    for (kind, doing), truth in truths.items():
        waits = longest_of(report, truth)
        # One waiter of a monitor wakes now and then, and may be awake just when it is looked at.
        steady = [wait for wait in waits if wait["goes_on"]]
        assert len(steady) >= len(waits) - (kind == MONITOR), waits
        for wait in steady:
            require_holder(wait, truth, doing)
