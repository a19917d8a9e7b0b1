"""the daemon's page, with a day of 30 services, until it is painted; the median of 5 runs"""

import os
import tempfile
import time
from pathlib import Path
from typing import Iterator

from harness import http, mixstack
from harness.browser import BROWSERS, start_browser
from harness.daemon import Daemon, fill_store
from harness.jdk import chosen_jdks
from harness.timeline import Timeline
from harness.workload import start_java, start_native

from ..cpu_time import process_seconds
from ..figure import Figure
from .store_size import DAY_WINDOWS, WINDOW_SAMPLES

SERVICES = 30
# Each service has one pause in so many seconds.
PAUSE_SECONDS = 5
RUNS = 5


def _fill_day(folder: Path) -> None:
    with start_java(chosen_jdks()[0], "Pausing") as jvm, mixstack.record(
            jvm, "-d", PAUSE_SECONDS, "-f", folder / "pauses.pb.gz") as capture:
        for _ in range(SERVICES):
            jvm.run("collect")
        assert capture.finish().status == 0
    fill_store(folder / "store", folder / "pauses.pb.gz",
               int(time.time()) // 10 * 10 - 10 * DAY_WINDOWS, DAY_WINDOWS,
               samples=WINDOW_SAMPLES, tend=True, services=SERVICES)


def _one_run(page: Timeline) -> tuple[float, float]:
    """From the navigation until the timeline is painted, and until the JVMs' lanes are too."""
    def await_painted(selector: str) -> float:
        page.wait_for(selector, lambda: int(page.evaluate(
            "document.querySelectorAll(arguments[0]).length", selector)) >= SERVICES)
        page.settle()
        return time.monotonic() - start

    page.go("about:blank")
    start = time.monotonic()
    page.go(f"{page.address}#since=24h")
    seconds = await_painted("#services button"), await_painted("#lanes .memory")
    assert not page.errors()
    return seconds


def _time_answer(daemon: Daemon, url: str) -> Iterator[Figure]:
    def once() -> float:
        start = time.monotonic()
        assert http.get(daemon.socket, url).status == 200
        return time.monotonic() - start

    before = process_seconds(daemon.pid)
    yield Figure.of_rounds(url, (once() for _ in range(RUNS)), "s")
    yield Figure("  the daemon's CPU time", (process_seconds(daemon.pid) - before) / RUNS, "s")


def run() -> Iterator[Figure]:
    port = http.free_port()
    with tempfile.TemporaryDirectory() as temporary, start_native("burner") as target:
        folder = Path(temporary)
        _fill_day(folder)
        yield Figure("the day on disk", sum(
            512 * os.stat(path).st_blocks for path in (folder / "store").iterdir()) / 1e6, "MB")
        with Daemon(folder, "-p", target.pid, "--window", "10s",
                    config=f"[http]\nlisten = {port}\n") as daemon:
            for url in ("/timeline?since=24h", "/timeline?since=24h&service=service7",
                        "/jvms?since=24h"):
                yield from _time_answer(daemon, url)
            for name in BROWSERS:
                with start_browser(name) as browser:
                    browser.resize(1920, 1080)
                    page = Timeline(browser, f"http://127.0.0.1:{port}/")
                    timeline, lanes = zip(*(_one_run(page) for _ in range(RUNS)))
                yield Figure.of_rounds(f"{name}: timeline", timeline, "s", aim_below=1)
                yield Figure.of_rounds(f"{name}: with memory and pauses", lanes, "s", aim_below=1)
