"""The daemon's timeline page, in a real browser."""

import json
import shutil
import signal
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from harness import http, mixstack
from harness.daemon import Daemon, store_leak_report
from harness.timeline import Timeline
from harness.workload import WORKLOADS, Workload

pytestmark = pytest.mark.untimed

TOKEN = "correct-horse"
HOSTILE = "<img src=x id=y"  # a process's name has 15 bytes
WINDOW = ("--window", "250ms")


@dataclass
class History:
    """run_spin, then a gap with no daemon in which a leak was traced, then run_clock."""
    daemon: Daemon
    port: int
    pid: int
    since: int
    gap: tuple
    until: int

    @property
    def url(self):
        return f"http://me:{TOKEN}@127.0.0.1:{self.port}/"

    @property
    def whole_url(self):
        return f"{self.url}#since={http.iso(self.since)}&until={http.iso(self.until)}"

    def share(self, ms):
        return (ms - self.since) / (self.until - self.since)


def trace_leak(folder, program, number):
    with Workload([program]) as leaker:
        with mixstack.leaks(leaker, *mixstack.EVERY_BLOCK, "-f", folder / "leaks.pb.gz") as capture:
            leaker.run("keep_malloc", 100, 4096)
            assert capture.stop().status == 0
    report = json.loads(mixstack.run("convert", folder / "leaks.pb.gz", "-o", "json").stdout)
    store_leak_report(folder / "store", folder / "leaks.pb.gz", report["start_unix_ns"] // 10**6,
                      report["duration_ns"] // 10**6, number)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("timeline"), http.free_port()
    config = f"[http]\nlisten = {port}\ntoken = {TOKEN}\n"
    for name in ("burner", "allocator"):
        (folder / name).mkdir()
        shutil.copy(WORKLOADS / name, folder / name / HOSTILE)

    with Workload([folder / "burner" / HOSTILE]) as burner:
        with Daemon(folder, "-p", burner.pid, *WINDOW, config=config) as first:
            first.settle()
            burner.run("spin", 500)
            first.stop(signal.SIGTERM)
        trace_leak(folder, folder / "allocator" / HOSTILE, first.last_window() + 1)

        with Daemon(folder, "-p", burner.pid, *WINDOW, config=config) as daemon:
            daemon.settle()
            burner.run("clock", 500)
            daemon.wait_for_windows()
            points = http.get(daemon.socket, "/timeline?since=10m").json["points"]
            gap = max(((a["end_ms"], b["start_ms"]) for a, b in zip(points, points[1:])),
                      key=lambda ends: ends[1] - ends[0])
            yield History(daemon, port, burner.pid, points[0]["start_ms"], gap,
                          points[-1]["end_ms"])


@pytest.fixture
def page(browser, history):
    page = Timeline(browser.name, browser.session, browser.downloads)
    page.resize(1500, 900)
    page.visit(history.whole_url)
    return page


def work_shown(page):
    return page.frame_names() & {"run_spin", "run_clock"}


def test_dragging_shows_that_range_and_the_url_keeps_it(page, history):
    middle = history.share(sum(history.gap) / 2)
    assert "Drag" in page.text("#message")
    page.drag(0.001, middle)
    assert work_shown(page) == {"run_spin"}
    assert page.place["to"] == http.iso(history.gap[0])

    page.drag(0.999, middle)
    assert work_shown(page) == {"run_clock"}
    page.reload()
    page.wait()
    assert work_shown(page) == {"run_clock"}
    page.back()
    page.wait()
    assert work_shown(page) == {"run_spin"}
    assert {urlsplit(url).hostname for url in page.requests()} <= {"127.0.0.1", None}


def test_time_without_a_daemon_is_a_gap(page, history):
    gap = tuple(map(history.share, history.gap))
    assert pytest.approx(gap, abs=0.005) in page.boxes(".gap")
    page.drag(sum(gap) / 2, sum(gap) / 2)
    assert "nothing was recorded" in page.text("#readout") and "from" not in page.place


def test_keys_select_zoom_and_darken(page, history):
    page.press("ArrowLeft")
    last = page.place
    assert last["to"] == http.iso(history.until)
    page.press_with_shift("ArrowLeft")
    assert page.place["from"] < last["from"] and page.place["to"] == last["to"]
    page.press("+")
    assert page.place["since"] == page.place["from"]
    page.press("-")
    assert page.place["since"] < page.place["from"]
    page.press("Escape")
    page.click("#presets button", "15 min")
    assert page.place == {"since": "15m"}

    page.press("a")
    page.press("d")
    assert work_shown(page) == {"run_spin", "run_clock"}
    assert page.in_flames("document.documentElement.className") == "dark"
    page.in_flames("document.getElementById('dark').click()")
    assert page.evaluate("document.documentElement.className") == ""


def test_filters_apply_to_the_timeline_the_graph_and_the_downloads(page, history):
    page.press("a")
    page.filter("process", str(history.pid))
    assert work_shown(page) == {"run_spin", "run_clock"} and not page.boxes("#marks button")
    link = urlsplit(page.evaluate("[...document.links].find(a => a.text === 'folded').href"))
    assert f"pid={history.pid}" in link.query
    assert http.get(history.daemon.socket, f"{link.path}?{link.query}").profile.under(
        "run_spin") == history.daemon.query().profile.under("run_spin")

    page.filter("unit", "other")
    assert "0.00 cores" in page.text("#selection") and not work_shown(page)


def test_mark_opens_its_leak_report_and_names_stay_text(page):
    page.click("#marks button")
    assert "leak report" in page.text("#selection")
    assert page.in_flames("document.getElementById('leaks').checkVisibility()")
    assert HOSTILE in page.in_flames("document.querySelector('header').innerText")
    assert HOSTILE in page.evaluate("document.querySelector('#marks button').title")
    assert page.evaluate("document.querySelector('#processes option').value") == HOSTILE
    assert page.evaluate("document.images.length") == page.in_flames("document.images.length") == 0


def test_refusals_are_shown_in_the_daemon_s_words(page, history):
    page.visit(f"{history.url}#since={HOSTILE}&from=2001-01-01T00:00Z&to=2001-01-02T00:00Z")
    assert HOSTILE in page.text("#nothing") and "holds nothing" in page.text("#message")
    assert page.evaluate("document.images.length") == 0
    assert all("status of 40" in error for error in page.errors())
