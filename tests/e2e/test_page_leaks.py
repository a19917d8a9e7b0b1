"""The HTML page of a leak report, in real browsers."""

import re
import time

import pytest

from harness import mixstack
from harness.flame_page import is_in_sight, labels_of, table_of
from harness.workload import start_native

pytestmark = pytest.mark.untimed

MIB = 1 << 20


@pytest.fixture(scope="module")
def leak_file(tmp_path_factory):
    """One stack keeps rising. Another takes more blocks, but fewer bytes, and then stays level."""
    file = tmp_path_factory.mktemp("page") / "leaks.html"
    with start_native("allocator") as allocator:
        with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK, "-f", file) as capture:
            allocator.run("keep_calloc", 90, 1024)
            for _ in range(30):
                allocator.run("keep_malloc", 1, MIB)
                time.sleep(0.1)
            assert capture.stop().status == 0
    return file


def test_leak_page_weighs_bytes_or_blocks(browser, leak_file):
    browser.open(leak_file)
    assert re.search(r"allocator \(pid \d+\)", browser.text("h1"))
    assert re.search(r"Started.*Duration.*Whole stacks.*Lost", browser.text("#facts"), re.DOTALL)
    assert browser.search("keep_malloc") == "Matched 99.71%, 30.0 MiB in 30 blocks"
    browser.click("#weights button", "Blocks")
    assert browser.text("#matched") == "Matched 25.00%, 30.0 MiB in 30 blocks"
    browser.press("Escape", "r")
    assert [browser.name_at(x, 1) for x in (0.2, 0.3)] == ["malloc", "calloc"]
    browser.press("w")
    assert browser.name_at(0.9, 1) == "malloc"


def test_leak_page_gives_verdicts(browser, leak_file):
    browser.open(leak_file)
    growing, level = browser.texts("#findings .finding")
    assert re.match(r"growing by [\d.]+ .iB/s.*30\.0 MiB in 30 blocks\s+keep_malloc", growing)
    assert re.search(r"Between [\d.]+ .iB/s and [\d.]+ .iB/s", growing)
    assert browser.text("#conclusion").startswith("1 likely leak, growing by")
    assert re.match(r"level.*90\.0 KiB in 90 blocks\s+keep_calloc", level)
    browser.click("#findings button", "keep_calloc")
    assert re.fullmatch(r"calloc: .* in 90 blocks; level", browser.text("#status"))
    browser.press("Escape", "c")
    assert browser.texts("#legend li") == ["Growing: a likely leak", "Level"]
    red, _, blue, _ = browser.colour_at(0.5, 1)
    assert red - blue > 100


@pytest.fixture(scope="module")
def peak_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peak")
    report, page = folder / "leaks.pb.gz", folder / "leaks.html"

    def has_seen_the_blocks():
        return report.exists() and f"malloc {20 * MIB}" in mixstack.run(
            "convert", report, "-o", "folded").stdout or None

    with start_native("allocator") as allocator:
        with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK, "-f", report,
                            "--interim", "1s") as capture:
            allocator.run("keep_malloc", 20, MIB)
            capture.wait_for("the blocks in a report", has_seen_the_blocks)
            # The series may have had no point between the last block and that report.
            written = report.stat().st_mtime_ns
            capture.wait_for("another report", lambda: report.stat().st_mtime_ns != written or None)
            allocator.run("release", 20)
            assert capture.stop().status == 0
    assert mixstack.run("convert", report, "-f", page).status == 0
    return page


def test_leak_page_has_the_stack_of_a_peak_that_left_nothing(browser, peak_file):
    browser.open(peak_file)
    (peak,) = browser.texts("#findings .finding")
    assert re.match(r"transient.*keep_malloc\s+Peak of 20\.0 MiB at about [\d.]+ s\.$", peak, re.S)
    browser.click("#findings button", "keep_malloc")
    assert browser.text("#findings .frames").split()[:2] == ["malloc", "keep_malloc"]
    browser.click("#table")
    assert table_of(browser) == []


def test_leak_chart_has_live_and_resident_memory(browser, leak_file):
    def heights(series):
        return browser.evaluate("Array.from(document.querySelector(arguments[0]).points, "
                                "point => -point.y)", f"#chart .{series}")

    browser.open(leak_file)
    live = heights("live")
    assert live == sorted(live) and len(set(live)) > 3
    assert len(heights("resident")) > 3
    traced, resident = browser.texts("#chart-legend span")
    assert traced == "+30.1 MiB"
    assert f"{resident}:" in browser.text("#facts")
    browser.hover("#chart", 0.05)
    assert browser.text("#chart-time") == "at 0.0 s"
    browser.click("#findings button", "keep_calloc")
    assert browser.texts("#chart-legend .chosen span") == ["+90.0 KiB"]


def test_chart_follows_the_zoom(browser, leak_file):
    def chosen_line():
        return browser.text("#chart-legend .chosen").split("\n")

    browser.open(leak_file).click("#findings .finding", "keep_calloc")
    browser.reload()
    assert chosen_line() == ["The chosen finding", "+90.0 KiB"]
    browser.search("keep_malloc")
    browser.press("Enter")
    assert chosen_line() == ["1 finding in the zoom", "+30.0 MiB"]
    assert browser.texts("#findings [aria-pressed=true]") == []
    browser.click_at(0.5, 1)
    assert chosen_line() == ["2 findings in the zoom", "+30.1 MiB"]
    browser.click("#reset")
    assert chosen_line() == [""]


def test_first_finding_is_on_the_first_screen_and_can_be_copied(browser, leak_file):
    for width in (1366, 640):
        browser.resize(width, 650)
        browser.open(leak_file)
        for part in ("#conclusion", "#findings .verdict", "#findings strong", "#findings .copy"):
            assert is_in_sight(browser, part), (width, part)
        assert {"keep_malloc", "malloc"} <= set(labels_of(browser))
    browser.click("#findings .copy")
    assert re.match(r"Live native memory of allocator .*\ngrowing by .* 30\.0 MiB in 30 blocks\n"
                    r"keep_malloc.*\nBetween (.+\n)+\nmalloc\nkeep_malloc\n", browser.clipboard())


def test_page_asks_for_nothing_but_itself(browser, leak_file):
    browser.requests()
    browser.open(leak_file).press(*"tritwcd?")
    browser.settle()
    assert set(browser.requests()) <= {leak_file.as_uri()} and browser.errors() == []
    browser.evaluate("new Image().src = 'data:,'")
    browser.wait_for("a refusal", lambda: "refused to load" in "".join(browser.errors()))
