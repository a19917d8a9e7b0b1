"""The page of `memory -f FILE.html`, in a real browser."""

import re
import shutil

import pytest

from harness import mixstack
from harness.workload import WORKLOADS, Workload, start_java

pytestmark = pytest.mark.untimed

MIB = 1 << 20
HOSTILE = "</script><img src=x onerror=window.ran=1>{{script}}/<!--<script>"


@pytest.fixture
def open_page(browser, tmp_path):
    def open_for(process, *flags):
        page = tmp_path / "memory.html"
        result = mixstack.run("memory", process.pid, *flags, "-f", page)
        assert result.status == 0, result.stderr
        browser.requests()
        browser.open(page)
        assert set(browser.requests()) <= {page.as_uri()}
        return browser

    browser.resize(1366, 650)
    return open_for


def test_page_leads_from_the_finding_to_the_holder(open_page, one_jdk):
    with start_java(one_jdk, "Occupant", "-Xmx32m", "-XX:MaxDirectMemorySize=300m") as jvm:
        jvm.run("direct", 200, MIB)
        page = open_page(jvm, "--holders")

    assert "direct buffer" in page.texts("#causes li")[0]
    assert page.texts("#groups tbody tr:first-child td")[2] == "200"
    assert page.evaluate("byId('detail').getBoundingClientRect().bottom <= innerHeight")

    # Past the button for dark colours to the graph, and down its widest boxes.
    page.evaluate("byId('dark').focus()")
    page.press("Tab")
    way = []
    for _ in range(5):
        page.press("ArrowDown")
        way.append(page.text("#detail strong"))
    assert way[:3] == ["malloc", "in use", "direct buffer"]
    assert way[3].startswith("owner: java/nio/DirectByteBuffer")
    assert way[4].startswith("held by: ") and "Occupant.KEPT" in way[4]

    page.press("Enter")
    assert len(page.texts("#boxes button")) == 6
    page.press("Escape")
    page.click("#boxes button", "files")
    assert "libjvm.so" in page.text("#boxes") and "malloc" not in page.text("#boxes")

    page.click("#causes button")
    assert re.match(r"Memory of java.*\n.*direct buffer.*\nNext: .", page.clipboard())

    page.press("d")
    page.reload()
    assert page.evaluate("getComputedStyle(document.body).colorScheme") == "dark"


def test_names_stay_text_and_fit_a_narrow_window(open_page, tmp_path):
    program = tmp_path / ("x" * 200 + HOSTILE)
    program.parent.mkdir(parents=True)
    shutil.copy(WORKLOADS / "allocator", program)
    with Workload([program]) as process:
        assert "malloc" in open_page(process, "--quick").text("#parts")
        page = open_page(process)

    assert "<!--<script>" in page.text("#title")
    assert str(program) in page.text("#files")
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    page.resize(640, 650)
    page.settle()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
