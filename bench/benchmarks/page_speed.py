"""the flame graph in Chromium and Firefox, until it is painted; the median of 3 runs"""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from harness import mixstack
from harness.browser import BROWSERS, Browser, start_browser

from ..figure import MIB, Figure
from .convert_speed import STACKS, write_stacks

RUNS = 3


def _seconds(browser: Browser, action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    browser.settle()
    return time.monotonic() - start


def _one_run(browser: Browser, page: Path) -> tuple[float, ...]:
    browser.go("about:blank")
    drawn = _seconds(browser, lambda: browser.open(page))
    assert browser.text("#table-rows") and not browser.errors()
    return (drawn, _seconds(browser, lambda: browser.press("r")),
            _seconds(browser, lambda: browser.search("handle3")),
            _seconds(browser, lambda: browser.press("Enter")))


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        stacks, page = Path(folder, "stacks.folded"), Path(folder, "page.html")
        write_stacks(stacks, STACKS)
        result = mixstack.run("convert", stacks, "-f", page)
        assert result.status == 0, result.stderr
        yield Figure(f"page of {STACKS:,} stacks", page.stat().st_size / MIB, "MiB")

        for name in BROWSERS:
            with start_browser(name) as browser:
                browser.resize(1920, 1080)
                runs = [_one_run(browser, page) for _ in range(RUNS)]
            drawn, turned, searched, merged = (statistics.median(times) for times in zip(*runs))
            yield Figure(f"{name}: load and draw, with table", drawn, "s", aim_below=1)
            yield Figure(f"{name}: reverse", turned, "s")
            yield Figure(f"{name}: search", searched, "s")
            yield Figure(f"{name}: callers of a match", merged, "s")
