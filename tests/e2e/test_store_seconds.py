"""The daemon keeps time to the second, and merges change no answer."""

import json
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import http, mixstack
from harness.daemon import Daemon, fill_store, stored_files
from harness.folded import Profile
from harness.workload import start_java, start_native

pytestmark = pytest.mark.untimed

FIXTURES = Path(__file__).parents[1] / "fixtures"
HOUR = 3600


def query(store, since, until, *flags):
    result = mixstack.run("query", "--store", store, "--since", since, "--until", until, *flags)
    assert result.status == 0, result.stderr
    return result


def merge_as_after(store, hours, stacks):
    """Adds a window so much later, and tends the store as the daemon would then."""
    fill_store(store, stacks, int(time.time()) + hours * HOUR, 1, window="1m", tend=True)


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    for name in ("calm", "spike"):
        (folder / name).write_text(f"main;{name} 1\n")
    return folder


@pytest.fixture(scope="module")
def spike(tmp_path_factory, stacks):
    """Half a core for 30 s, two cores for 10 s, a gap of 10 s and half a core for 10 s. Gives a
    daemon with that in one merged file, a copy of the store from before, and the start."""
    folder = tmp_path_factory.mktemp("spike")
    start = (int(time.time()) // HOUR - 5) * HOUR
    fill_store(folder / "store", stacks / "calm", start, 3)
    fill_store(folder / "store", stacks / "spike", start + 30, 1, samples=400)
    fill_store(folder / "store", stacks / "calm", start + 50, 1)
    shutil.copytree(folder / "store", folder / "fresh")
    with start_native("burner") as burner, \
            Daemon(folder, "-p", burner.pid, "--window", "10m") as daemon:
        daemon.wait_for("the merge", lambda: (1, 5) in [
            (int(name["first"]), int(name["last"])) for name in stored_files(daemon.store)] or None)
        yield daemon, folder / "fresh", start


@pytest.mark.parametrize("since, until, values, seconds", [
    (33, 34, {"spike": 40}, 1),
    (28, 33, {"calm": 20, "spike": 120}, 5),
    (39, 52, {"calm": 20, "spike": 40}, 3),
    (-5, 99, {"calm": 400, "spike": 400}, 50),
])
def test_range_is_the_same_after_a_merge(spike, since, until, values, seconds):
    daemon, fresh, start = spike
    wanted = {("main", name): value for name, value in values.items()}
    for store in (fresh, daemon.store):
        result = query(store, start + since, start + until)
        assert result.profile.values == wanted and "warning" not in result.stderr
    url = f"/profile?since={start + since}&until={start + until}"
    assert http.get(daemon.socket, url).profile.values == wanted
    report = http.get(daemon.socket, f"{url}&format=json").json
    assert report["duration_ns"] == seconds * 10**9
    assert report["start_unix_ns"] == (start + max(since, 0)) * 10**9


def test_gap_in_a_merged_file_holds_nothing(spike):
    daemon, _, start = spike
    answer = http.get(daemon.socket, f"/profile?since={start + 41}&until={start + 49}")
    assert answer.status == 404 and "holds nothing for that time" in answer.text


@pytest.mark.parametrize("before, step", [(-28, 1), (5000, 5)])
def test_timeline_splits_a_merged_file(spike, before, step):
    daemon, _, start = spike
    points = http.get(daemon.socket,
                      f"/timeline?since={start - before}&until={start + 55}").json["points"]
    assert points == [
        {"start_ms": 1000 * (start + at), "end_ms": 1000 * (start + at + step),
         "sampled_ms": 1000 * step, "cores": cores, "peak": cores}
        for at in range(max(-before, 0), 55, step) if not 40 <= at < 50
        for cores in [2 if 30 <= at < 40 else 0.5]]


def test_result_keeps_its_times_across_a_gap(spike, tmp_path):
    daemon, _, start = spike
    query(daemon.store, start + 20, start + 60, "-f", tmp_path / "part.pb.gz")
    for flags, folded in ((("--from", "9.5s", "--to", "10.5s"), "main;calm 5\nmain;spike 20\n"),
                          (("--from", "38s"), "main;calm 20\n")):
        assert mixstack.run("convert", tmp_path / "part.pb.gz", *flags).stdout == folded


def test_jdk_reads_a_range_as_jfr(spike, one_jdk, tmp_path):
    daemon, _, start = spike
    query(daemon.store, start + 38, start + 52, "-f", tmp_path / "part.jfr")
    served = http.get(daemon.socket, f"/profile?since={start + 38}&until={start + 52}&format=jfr")
    assert served.body == (tmp_path / "part.jfr").read_bytes()
    printed = subprocess.check_output([one_jdk.home / "bin/jfr", "-J-XX:TieredStopAtLevel=1",
                                       "-J-Duser.timezone=UTC", "print", "--json", "--events",
                                       "jdk.ExecutionSample", tmp_path / "part.jfr"])
    events = [event["values"] for event in json.loads(printed)["recording"]["events"]]
    assert Counter((event["stackTrace"]["frames"][0]["method"]["name"], event["startTime"][:19])
                   for event in events) == {
        (name, http.iso(1000 * (start + at))[:19]): count
        for name, at, count in (("spike", 38, 40), ("spike", 39, 40), ("calm", 50, 10),
                                ("calm", 51, 10))}


def test_times_are_scaled_with_their_samples(tmp_path, stacks):
    start = int(time.time()) - 100
    fill_store(tmp_path, stacks / "calm", start, 1)
    fill_store(tmp_path, stacks / "spike", start + 10, 1, interval="10ms")
    query(tmp_path, start, start + 12, "-f", tmp_path / "both.pb.gz")
    part = mixstack.run("convert", tmp_path / "both.pb.gz", "--from", "8s")
    assert part.stdout == "main;calm 100\nmain;spike 20\n"


def test_windows_without_times_count_whole_and_merge_apart(tmp_path, stacks):
    start = int(time.time()) // HOUR * HOUR - HOUR
    fill_store(tmp_path, stacks / "calm", start, 6, timed=False)
    fill_store(tmp_path, stacks / "spike", start + 60, 2)
    merge_as_after(tmp_path, 5, stacks / "calm")
    assert [name["ms"] for name in stored_files(tmp_path)[:2]] == ["60000", "20000"]
    result = query(tmp_path, start + 58, start + 62)
    assert result.stdout == "main;calm 600\nmain;spike 20\n"
    assert "was stored without times" in result.stderr and "can't be split" in result.stderr


def test_damaged_index_is_named_where_it_is_needed(tmp_path, stacks):
    start = int(time.time()) - 100
    fill_store(tmp_path, stacks / "calm", start, 2)
    victim = tmp_path / stored_files(tmp_path)[0][0]
    data = victim.read_bytes()
    victim.write_bytes(data[:120] + bytes([data[120] ^ 1]) + data[121:])
    result = query(tmp_path, start + 5, start + 15)
    assert result.profile.total == 50 and f"{victim.name}: it is damaged" in result.stderr
    assert query(tmp_path, start, start + 20).profile.total == 200


def next_second():
    """Returns a whole second that is well after all before the call, and before all after it."""
    second = int(time.time() + 0.2) + 1
    time.sleep(max(second + 0.2 - time.time(), 0))
    return second


def test_daemon_keeps_each_phase_in_its_own_seconds(tmp_path, burner, stacks):
    def parts():
        return [query(daemon.store, *ends, "-p", burner.pid).profile
                for ends in (("1h", middle), (middle, end))]

    with Daemon(tmp_path, "-p", burner.pid, "--window", "10m") as daemon:
        burner.run("spin", 100)
        daemon.settle()
        middle = next_second()
        burner.run("clock", 100)
        assert daemon.stop().status == 0
    end = int(time.time()) + 1
    whole = daemon.query().profile
    early, late = parts()
    assert early.under("run_spin") == whole.under("run_spin") and "run_clock" not in early.frames
    assert late.under("run_clock") == whole.under("run_clock") and "run_spin" not in late.frames
    assert early.under("run_spin").total and late.under("run_clock").total

    fill_store(daemon.store, stacks / "calm", end, 1, interval="2ms")
    merge_as_after(daemon.store, 72, stacks / "calm")
    assert parts() == [early, late]
    with Daemon(tmp_path, "-p", burner.pid) as daemon:
        points = http.get(daemon.socket, f"/timeline?since={middle - 300}&until={middle}"
                                         f"&pid={burner.pid}").json["points"]
    assert sum(point["cores"] * point["sampled_ms"] for point in points) == pytest.approx(
        2 * early.total, abs=10)


@pytest.mark.parametrize("event", ["cpu", "lock"])
def test_store_of_the_last_release_opens_whole(tmp_path, stacks, event):
    """The fixtures are never to be changed. The first release's daemon wrote this one, and its
    `query` the folded files."""
    store = shutil.copytree(FIXTURES / "store-1-released", tmp_path / "store")
    expected = Profile.parse((FIXTURES / f"store-1-released.{event}.folded").read_text())
    flags = ("2026-12-31T20:55:48Z", "2026-12-31T20:55:55Z", "-e", event, "--lines", "-a")
    assert expected.total and query(store, *flags).profile == expected
    fill_store(store, stacks / "calm", "2027-01-09", 1, window="1m", tend=True)
    assert len(list(store.glob(f"{event}_2026*"))) == 1
    assert query(store, *flags).profile == expected


def test_store_with_times_opens_whole(tmp_path, stacks):
    """By the workload's own clock, its threads waited 809 ms for a monitor in the first second, and
    812 ms for a lock in the next. In the third, jcmd asked for a collection."""
    store, first = shutil.copytree(FIXTURES / "store-1-times", tmp_path / "store"), 1798750558
    for is_merged in (False, True):
        if is_merged:
            fill_store(store, stacks / "calm", "2027-01-09", 1, window="1m", tend=True)
            assert len(stored_files(store, "lock")) == 1
        for second, method, ms in ((first, "enterMonitor", 809), (first + 1, "enterLock", 812)):
            waits = query(store, second, second + 1, "-e", "lock").profile
            assert waits == waits.under(f"workloads/Waiting.{method}")
            assert waits.total == pytest.approx(ms * 10**6, rel=0.01)
        for second, causes in ((first + 1, set()), (first + 2, {"Diagnostic Command"})):
            report = json.loads(query(store, second, second + 1, "-o", "json").stdout)
            assert {pause["cause"] for pause in report["pauses"]["list"]} - {None} == causes


def test_daemon_keeps_waits_that_go_on_in_each_of_their_seconds(tmp_path, one_jdk):
    with start_java(one_jdk, "Waiting") as jvm, \
            Daemon(tmp_path, "-p", jvm.pid, "-e", "offcpu,lock", "--window", "10m") as daemon:
        calm = next_second()
        jvm.run("jam")
        jammed = next_second()
        time.sleep(max(jammed + 1.2 - time.time(), 0))
        assert daemon.stop().status == 0
    for event in ("offcpu", "lock"):
        def waited(since, until):
            found = query(daemon.store, since, until, "-e", event).profile
            return found.under("workloads/Waiting.enterMonitor").total

        assert waited("1h", calm) == 0
        # If a window happens to close just then, its end is rounded by up to 0.1 s.
        assert waited(jammed, jammed + 1) == pytest.approx(10**9, rel=0.15), event
    for ends, waiters in ((("1h", calm), set()), ((jammed, jammed + 1), {"blocked", "parked"})):
        report = json.loads(query(daemon.store, *ends, "-e", "lock", "-o", "json").stdout)
        assert {wait["thread"] for wait in report["longest_waits"]} == waiters
