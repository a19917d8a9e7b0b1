"""The daemon's page, while the daemon and its targets change under it."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import http
from harness.daemon import Daemon, fill_store, stored_files
from harness.service import component, service_command
from harness.slow_file import held_opens
from harness.timeline import Timeline
from harness.workload import Workload

pytestmark = pytest.mark.untimed

LEAK_WATCH = "[leak_watch]\nenabled = yes\ngrowth = 4m\nperiod = 1.2s\nreport = 1s\n"


@pytest.fixture
def port():
    return http.free_port()


@pytest.fixture
def page(browser, port):
    page = Timeline(browser, f"http://127.0.0.1:{port}/")
    yield page
    assert page.errors() == []


def start_daemon(folder, port, *processes, config=""):
    return Daemon(folder, "-p", ",".join(str(process.pid) for process in processes),
                  config=f"[capture]\nwindow = 250ms\n[http]\nlisten = {port}\n{config}")


def test_views_say_that_they_are_stale_and_recover(page, port, burner, tmp_path):
    with start_daemon(tmp_path, port, burner) as daemon:
        burner.run("spin", 100)
        daemon.wait_for_windows()
        total = http.get(daemon.socket, "/timeline").json["total"]
        page.visit(selection=(total["start_ms"], total["end_ms"]), since="1m", panel="jvms")
        page.wait_for("fresh views", lambda: not page.text(".stale").strip())

        daemon.send_signal(signal.SIGSTOP)
        page.is_daemon_hung = True
        # This one has nothing to fall back on, and must not wait for ever.
        page.click("#panels button", "Flame graph")
        assert page.text("#message") == "The daemon does not answer"
        assert "does not answer" in page.text("#faults")
        page.press("m")
        stale = page.texts(".stale")
        assert len(stale) == 3 and all(re.match(r"Stale: this is from .*\d\d:\d\d:\d\d", text)
                                       for text in stale)
        assert "burner" in page.text("#services")
        page.evaluate("document.querySelector('#panels [value=graph]').click()")
        until = page.place["until"]

        daemon.send_signal(signal.SIGCONT)
        page.is_daemon_hung = False
        page.wait_for("fresh views", lambda: page.place["until"] > until and page.boxes("iframe")
                      and not page.text(".stale, #faults").strip())
        page.wait()
        assert "run_spin" in page.frame_names()
        page.go("about:blank")


def test_open_leak_report_follows_to_its_end(page, port, burner, tmp_path):
    def graph_is_interim():
        page.wait()
        return "interim report" in page.in_flames("document.getElementById('data').textContent")

    with Workload(service_command([component("leak_0", rate=128, size=65536)])) as leaker, \
            start_daemon(tmp_path, port, burner, leaker, config=LEAK_WATCH) as daemon:
        daemon.wait_for("a report", lambda: stored_files(daemon.store, "leaks") or None)
        page.visit(since="1m").click("#marks button")
        # A link to it has a range that does not move.
        page.follow(page.url)
        assert f"interim leak report of service (pid {leaker.pid})" in page.text("#selection")
        assert graph_is_interim()
        leaker.send_signal(signal.SIGKILL)
        page.await_text("#selection", "final leak report")
        assert not graph_is_interim() and "leak_0" in page.frame_names()
        page.go("about:blank")


def test_query_stops_when_the_page_no_longer_wants_it(page, port, burner, tmp_path):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{daemon.pid}/io").read_text())[1])

    def has_half_closed_client():
        return re.search(rf":{port:04X} \S+ 08 ", Path("/proc/net/tcp").read_text())

    start = int(time.time()) - 800
    (tmp_path / "stacks").write_text("".join(f"{os.urandom(50).hex()} 1\n" for _ in range(2000)))
    fill_store(tmp_path / "store", tmp_path / "stacks", start, 10, samples=2000)
    files = [tmp_path / "store" / name[0] for name in stored_files(tmp_path / "store")]
    with Daemon(tmp_path, "-p", burner.pid, "--window", "10m",
                config=f"[http]\nlisten = {port}\ntoken = t\n") as daemon:
        ends = 1000 * start, 1000 * (start + 100)
        page.address = f"http://me:t@127.0.0.1:{port}/"
        page.visit(ends, ends, panel="jvms")
        with held_opens(files[0]) as await_open:
            page.evaluate("document.querySelector('#panels [value=graph]').click()")
            await_open()
            before = bytes_read()
            page.press("m")
            daemon.wait_for("the browser to hang up", has_half_closed_client)
        daemon.wait_for("the query to end", lambda: not has_half_closed_client() or None)
        assert bytes_read() - before < sum(file.stat().st_size for file in files) / 4
        page.go("about:blank")
