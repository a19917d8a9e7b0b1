"""The flame graph of real programs: javac, which recurses, and Tomcat, whose stacks are deep."""

from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

import pytest

from harness import mixstack
from harness.flame_page import calls_of, is_in_sight, labels_of
from harness.source_tree import write_source_tree
from harness.workload import TOMCAT_JARS, WORKLOADS, Workload, java_command

pytestmark = pytest.mark.untimed

ATTRIB_TREE = "com/sun/tools/javac/comp/Attr.attribTree"
# With no compiler at work, a short recording has the shape of a warm program's.
INTERPRETED = "-Xint"


def convert(recording):
    """Its page, and each of its stacks with its samples."""
    page = recording.with_name("page.html")
    assert mixstack.run("convert", recording, "-f", page).status == 0
    lines = mixstack.run("convert", recording, "-o", "folded").stdout.splitlines()
    return page, {tuple(stack.split(";")): int(samples)
                  for stack, _, samples in (line.rpartition(" ") for line in lines)}


@pytest.fixture(scope="module")
def javac(one_jdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("javac")
    result = mixstack.run("record", "-i", "2ms", "-f", folder / "cpu.pb.gz", "--", one_jdk.javac,
                          "-J-XX:TieredStopAtLevel=1", "-d", folder,
                          *write_source_tree(folder / "src", 20))
    assert result.status == 0, result.stderr
    return convert(folder / "cpu.pb.gz")


@pytest.fixture(scope="module")
def tomcat(one_jdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tomcat")
    command = java_command(one_jdk, "WebShop", "-Xmx64m", INTERPRETED,
                           classes=[WORKLOADS / "libraries", *TOMCAT_JARS])
    with Workload([*command, folder]) as jvm, \
            closing(HTTPConnection("127.0.0.1", int(jvm.run("status")["port"]))) as client:
        def shop(pages):
            for _ in range(pages):
                client.request("GET", "/shop?item=kettle")
                client.getresponse().read()

        shop(1)
        with mixstack.record(jvm, "-i", "1ms", "-f", folder / "cpu.pb.gz") as capture:
            shop(300)
            assert capture.stop().status == 0
    return convert(folder / "cpu.pb.gz")


def test_javac_has_every_caller_and_callee_of_a_recursive_method(browser, javac):
    page, stacks = javac
    total, callers, callees = 0, Counter(), Counter()
    for stack, samples in stacks.items():
        total += samples * (ATTRIB_TREE in stack)
        for caller, callee in set(zip(stack, stack[1:])):
            if callee == ATTRIB_TREE:
                callers[caller] += samples
            if caller == ATTRIB_TREE:
                callees[callee] += samples
    assert total > 50 and len(callers) >= 3

    browser.open(page).search("\tat jdk.compiler/com.sun.tools.javac.comp.Attr.attribTree"
                              "(Attr.java:677)")
    browser.press("Enter", "n", "n")
    boxes = {stack[:level + 1] for stack in stacks
             for level, name in enumerate(stack) if name == ATTRIB_TREE}
    assert browser.text("#matched").startswith(f"3 of {len(boxes):,}. ")
    assert browser.text("#frame-total").endswith(f", {total:,} samples")
    assert dict(calls_of(browser, "callers")) == callers
    assert dict(calls_of(browser, "callees")) == callees
    browser.press("r")
    name, amount = browser.tooltip_at(0.5, 1)[:2]
    assert name == ATTRIB_TREE and amount == browser.text("#frame-total")


def test_first_screen_has_the_application_and_not_its_server(browser, tomcat):
    page, stacks = tomcat
    assert min(stack.index("workloads/WebShop.doGet") for stack in stacks
               if "workloads/WebShop.doGet" in stack) > 25
    for width in (1366, 640):
        browser.resize(width, 650)
        labels = labels_of(browser.open(page))
        assert "workloads/WebShop.doGet" in labels and "start_thread" not in labels, width
        assert browser.text("#hot button").startswith("WebShop.lambda$doGet$0")
        assert is_in_sight(browser, "#hot button") and is_in_sight(browser, "#status")
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    browser.click("#hot button")
    assert is_in_sight(browser, "#callees button")
    assert calls_of(browser, "callees")[0][0].endswith(".printf")
