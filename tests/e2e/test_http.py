"""What each route of a running daemon answers."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from harness import consumers, http
from harness.daemon import Daemon
from harness.workload import start_native

pytestmark = pytest.mark.untimed

SPIN_MS, INTERVAL_MS = 400, 2


@pytest.fixture(scope="module")
def target():
    with start_native("burner") as workload:
        yield workload


@pytest.fixture(scope="module")
def daemon(target, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("http"), "-p", target.pid, "--window", "250ms") as daemon:
        daemon.settle()
        target.run("spin", SPIN_MS)
        target.run("clock", 100)
        daemon.wait_for_windows()
        yield daemon


def test_profile_has_the_work_that_was_done(daemon):
    answer = http.get(daemon.socket, "/profile")
    assert answer.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert answer.profile.under("main", "run_spin", "compute").total == pytest.approx(
        SPIN_MS / INTERVAL_MS, rel=0.3)


@pytest.mark.parametrize("parameters, flags", [
    ("", ""),
    ("since=10m&comm=burner", "--since 10m --comm burner"),
    ("threads&lines=1&annotate=true&pools=0", "-t --lines -a"),
    ("include=run_spin&include=*clock&exclude=compute", "-I run_spin -I *clock -X compute"),
])
def test_profile_is_what_the_command_gives(daemon, parameters, flags):
    profile = http.get(daemon.socket, f"/profile?{parameters}").profile
    assert profile.total and profile == daemon.query(*flags.split()).profile


def test_filters_leave_out_other_processes(daemon, target):
    assert http.get(daemon.socket, f"/profile?pid={target.pid}").profile.under("run_spin").total
    for other in (f"pid={os.getpid()}", "name=other", "unit=other", "container=abc"):
        assert not http.get(daemon.socket, f"/profile?{other}").profile.under("main").total


@pytest.mark.parametrize("name, media_type, read", [
    ("pprof", "application/gzip",
     lambda path: consumers.go_pprof_stacks(path, "-sample_index=samples").total),
    ("json", "application/json", lambda path: consumers.json_stacks(path).total),
    ("svg", "image/svg+xml", lambda path: max(box[1] for box in consumers.svg_boxes(path))),
])
def test_other_formats_have_the_same_total(daemon, tmp_path, name, media_type, read):
    answer = http.get(daemon.socket, f"/profile?format={name}&include=run_spin")
    (tmp_path / name).write_bytes(answer.body)
    assert answer.headers["Content-Type"] == media_type
    assert read(tmp_path / name) == daemon.query("-I", "run_spin").profile.total


def test_head_gives_the_length_and_no_body(daemon):
    body = http.get(daemon.socket, "/profile?include=run_spin").body
    with http.connect(daemon.socket) as client, client.makefile("rb") as reply:
        client.sendall(b"HEAD /profile?include=run_spin HTTP/1.0\r\n\r\n")
        head, rest = reply.read().split(b"\r\n\r\n")
    assert b"Content-Length: %d" % len(body) in head.splitlines() and not rest


@pytest.mark.parametrize("url, status, words", [
    ("/profile?sinse=1h", 400, "unknown parameter 'sinse'"),
    ("/profile?%1b[2J%ff=1", 400, "unknown parameter '?[2J?'"),
    ("/profile?since=soon", 400, "since"),
    ("/profile?since=1m&until=2m", 400, "the range ends"),
    ("/profile?pid=x", 400, "not a process id"),
    ("/profile?comm=burner%00x", 400, "comm"),
    ("/profile?threads=maybe", 400, "threads"),
    ("/profile?count", 400, "count"),
    ("/profile?format=gif", 400, "unknown format 'gif'"),
    ("/profile?compare_since=soon", 400, "compare_since"),
    ("/profile?compare_since=1h&format=pprof", 400, "can't show a diff"),
    ("/profile?include=", 400, "include"),
    ("/profile?name=" + "a" * 257, 400, "name: a pattern has 1 to 256 bytes"),
    ("/profile?exclude=(.?){200}[%23%25]", 400, "'(.?){200}[#%]' takes too much work"),
    ("/profile?name=(.?){200}[%23%25]", 400, "'(.?){200}[#%]' takes too much work"),
    ("/timeline?name=(.?){200}[%23%25]", 400, "'(.?){200}[#%]' takes too much work"),
    ("/profile?" + "include=a&" * 65, 400, "at most 64"),
    ("/profile?since=3h&until=2h", 404, ""),
    ("/profile?compare_since=3h&compare_until=2h", 404, "the range to compare with"),
    ("/stream?format=html", 400, "unknown parameter 'format'"),
    ("/stream?until=1s", 400, "until"),
    ("/timeline?threads", 400, "unknown parameter 'threads'"),
    ("/timeline?event=leaks", 400, "event"),
    ("/timeline?by=thread", 400, "neither service nor process"),
    ("/timeline?process=(.?){200}[%23%25]", 400, "'(.?){200}[#%]' takes too much work"),
    ("/jvms?event=lock", 400, "event"),
    ("/jvms?since=1m&until=2m", 400, "before it begins"),
    ("/profile?report=1", 400, "event=leaks"),
    ("/profile?event=leaks&report=1x", 400, "not the id"),
    ("/profile?event=leaks&report=99", 404, "no leak report 99"),
    ("/timeline?since=1m&until=2m", 400, "before it begins"),
    ("/../mixstack.conf", 404, "/profile"),
    ("/profile?comm=" + "x" * 8192, 414, "8192 bytes"),
], ids=lambda value: str(value)[:40])
def test_refusal_names_its_cause(daemon, url, status, words):
    answer = http.get(daemon.socket, url)
    assert answer.status == status and words in answer.text and answer.text.count("\n") == 1
    assert answer.headers["Content-Type"].startswith("text/plain")


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "OPTIONS"])
def test_only_reading_is_allowed(daemon, method):
    answer = http.get(daemon.socket, "/profile", method)
    assert (answer.status, answer.headers["Allow"]) == (405, "GET, HEAD")


def test_timeline_adds_up_to_the_cpu_time(daemon, target):
    def cpu_ms(parameters):
        points = http.get(daemon.socket, f"/timeline?since=5m&{parameters}").json["points"]
        return sum(point["cores"] * point["sampled_ms"] for point in points)

    assert cpu_ms("") == pytest.approx(daemon.query().profile.total * INTERVAL_MS, rel=0.02)
    assert cpu_ms(f"pid={target.pid}") == pytest.approx(cpu_ms(""), rel=0.02)
    assert cpu_ms("comm=other") == 0
    assert http.get(daemon.socket, "/timeline").json["names"]["processes"] == ["burner"]


def test_promtool_accepts_the_metrics(daemon):
    checked = subprocess.run(["promtool", "check", "metrics"], capture_output=True,
                             input=http.get(daemon.socket, "/metrics").body)
    assert checked.returncode == 0, checked.stderr

    values = http.metrics(daemon.socket)
    assert values["samples_total"] == daemon.query().profile.total
    assert values["whole_samples_total"] >= 0.9 * values["samples_total"]
    assert values['lost_samples_total{reason="other"}'] == 0 and values["healthy"] == 1
    for name in ("windows_total", "cpu_seconds_total", "resident_memory_bytes", "bpf_map_bytes",
                 "store_bytes", "store_files"):
        assert values[name] > 0, name


def test_health_is_good(daemon):
    answer = http.get(daemon.socket, "/health")
    assert (answer.status, answer.json["healthy"], answer.json["faults"]) == (200, True, {})


def test_stream_gives_each_sample_once_and_a_diff_tells_it_from_the_past(daemon, target):
    now = http.get(daemon.socket, "/timeline").json["points"][-1]["end_ms"]
    with http.begin(daemon.socket, "/stream?include=run_read") as stream:
        target.run("read", 200)
        daemon.wait_for_windows()
        left = daemon.query("-I", "run_read").profile.total
        assert left > 0
        while left > 0:
            window = http.next_window(stream)
            assert window == window.under("run_read")
            left -= window.total
        assert left == 0 and http.next_window(stream).total == 0

    diff = http.get(daemon.socket, f"/profile?since={http.iso(now + 1)}&compare_since=1h"
                                   f"&compare_until={http.iso(now - 1)}&absolute").text
    rows = [line.rsplit(" ", 2) for line in diff.splitlines()]
    assert {after for stack, _, after in rows if "run_spin" in stack} == {"0"}
    assert {before for stack, before, _ in rows if "run_read" in stack} == {"0"}


def test_stream_can_start_in_the_past(daemon):
    with http.begin(daemon.socket, "/stream?since=1h&include=run_spin") as stream:
        total = sum(http.next_window(stream).total for _ in range(daemon.last_window()))
    assert total == daemon.query("-I", "run_spin").profile.total


def open_stream(daemon):
    """Waits for room, since the daemon may not yet have seen earlier clients leave."""
    def attempt():
        stream = http.begin(daemon.socket, "/stream")
        return stream if stream.status == 200 else stream.close()

    return daemon.wait_for("room for a stream", attempt)


def test_one_stream_too_many_is_refused_until_another_leaves(daemon):
    with ExitStack() as clients:
        for _ in range(8):
            clients.enter_context(open_stream(daemon))
        with http.begin(daemon.socket, "/stream") as refused:
            assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            assert "8 streams" in refused.read().decode()
    open_stream(daemon).close()
