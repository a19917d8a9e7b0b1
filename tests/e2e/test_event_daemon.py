"""The daemon records other events beside CPU, and each reaches queries, HTTP and push."""

import pytest

from harness import http, mixstack
from harness.code import has_probes
from harness.daemon import Daemon, stored_files
from harness.pyroscope import Pyroscope
from harness.workload import start_java

EVENTS = ("offcpu", "wall", "alloc", "lock", "ttsp")
ALLOCATED = "memory:alloc_space:bytes:space:bytes"


def wait_for_windows(daemon, *events):
    """After two more windows of an event, the store holds all of it so far."""
    wanted = {event: len(stored_files(daemon.store, event)) + 2 for event in events}
    daemon.wait_for("windows", lambda: all(len(stored_files(daemon.store, event)) >= count
                                           for event, count in wanted.items()) or None)


def test_every_event_is_stored_and_queried(tmp_path, one_jdk):
    with start_java(one_jdk, "Waiting") as waiting, \
            start_java(one_jdk, "Allocating", "-Xmx64m") as allocating, \
            Daemon(tmp_path, "-p", f"{waiting.pid},{allocating.pid}",
                   config=f"[capture]\nevents = {', '.join(EVENTS)}\n") as daemon:
        # It spans several windows, and must count once.
        slept = int(waiting.run("alternate", 2400, 0)["long"])
        waited = int(waiting.run("monitor", 400)["waited"])
        allocated = sum(map(int, allocating.run("allocate", 500).values()))
        allocating.run("stall", 3)
        wait_for_windows(daemon, *EVENTS)
        served = http.get(daemon.socket, "/profile?event=lock&format=folded").profile
        assert daemon.stop().status == 0

    for event, method, truth in (("offcpu", "Waiting.sleepLong", slept),
                                 ("wall", "Waiting.sleepLong", slept),
                                 ("lock", "Waiting.enterMonitor", waited),
                                 ("alloc", "Allocating.allocate", allocated)):
        found = daemon.query("-e", event).profile.under(f"workloads/{method}")
        assert found.total == pytest.approx(truth, rel=0.1), event
    assert served.under("workloads/Waiting.enterMonitor").total == pytest.approx(waited, rel=0.1)
    assert "the worst took" in daemon.query("-e", "ttsp", "-o", "text").stdout


def test_reload_adds_and_removes_an_event_whose_windows_are_pushed(tmp_path, one_jdk, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Pyroscope() as server, start_java(one_jdk, "Allocating", "-Xmx64m") as jvm:
        pushing = f"[push]\nurl = {server.url}\n"
        with Daemon(tmp_path, "-p", jvm.pid, config=pushing) as daemon:
            assert not has_probes(jvm.pid, "libjvm.so")
            assert "reloaded" in daemon.reload(pushing + "[capture]\nevents = Alloc\n")
            jvm.run("allocate", 200)
            assert "heat" in daemon.reload(pushing + "[capture]\nevents = alloc, heat\n")
            assert has_probes(jvm.pid, "libjvm.so")
            assert "reloaded" in daemon.reload(pushing)
            assert not has_probes(jvm.pid, "libjvm.so")
            stored = daemon.query("-e", "alloc").profile.total
            assert stored == pytest.approx(200 << 20, rel=0.2)
            daemon.wait_for("the push",
                            lambda: sum(server.stacks(ALLOCATED).values()) == stored or None)


def test_events_of_a_command_are_refused_before_it_runs(tmp_path):
    result = mixstack.run("daemon", "--config", "/dev/null", "--store", tmp_path / "store",
                          "--socket", tmp_path / "socket", "-e", "lock", "--",
                          "touch", tmp_path / "ran")
    assert result.status != 0 and "only CPU" in result.stderr
    assert not (tmp_path / "ran").exists()
