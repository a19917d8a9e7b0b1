"""The HTML flame graph, in a real browser."""

import re
import time
from urllib.parse import urlencode

import pytest

from harness import mixstack
from harness.flame_page import FOLDED, labels_of, make_page, table_of
from harness.pprof import encode, encode_text

pytestmark = pytest.mark.untimed

NARROW = (1000, 600)

# Twice the total: `went` goes, `came` comes, `hot` doubles its share and `same` keeps it.
BEFORE = "main;went 40\nmain;hot 20\nmain;same 40\n"
AFTER = "main;hot 80\nmain;came 40\nmain;same 80\n"
HOSTILE = [
    "</script><script>window.ran=1</script>",
    "<!--<script>",
    "<img src=x onerror=window.ran=1>",
    "\"'+(window.ran=1)+'\"",
    "back\\slash\\u003c\\",
    "line\u2028window.ran=1//\u2029end",
    "${window.ran=1}`&amp{{script}}",
    "__proto__",
]


@pytest.fixture
def page(browser, tmp_path):
    return browser.open(make_page(tmp_path, FOLDED))


def test_totals_agree_with_the_input(page):
    assert "1,000" in page.text("#facts")
    assert page.tooltip_at(0.5, 0)[:2] == ["all", "Total: 100.00%, 1,000"]
    assert page.tooltip_at(0.2, 2) == ["parse", "Total: 30.00%, 300", "Self: 5.00%, 50", "Native"]
    assert page.tooltip_at(0.9, 3)[:2] == ["vfs_write_[k]", "Total: 40.00%, 400"]
    assert page.tooltip_at(0.05, 3) == []


def test_boxes_have_the_colours_of_the_legend(page):
    swatches = page.evaluate("[...document.querySelectorAll('#legend .swatch')]"
                             ".map(node => getComputedStyle(node).backgroundColor)")
    legend = dict(zip(page.texts("#legend li"), swatches))
    assert len(set(swatches)) == 3
    for kind, place in {"Java, C2": (0.05, 2), "Native": (0.2, 2), "Kernel": (0.9, 3)}.items():
        assert "rgb({}, {}, {})".format(*page.colour_at(*place)) == legend[kind]


def test_click_zooms_and_the_button_resets(page):
    page.click_at(0.9, 2)
    assert page.text("#status") == "write: 60.00%, 600"
    assert [page.name_at(x, 3) for x in (0.02, 0.32, 0.35)] == ["memcpy", "memcpy", "vfs_write_[k]"]
    page.click("#reset")
    assert page.name_at(0.2, 2) == "parse"


def test_root_of_a_deep_graph_is_in_view(browser, tmp_path):
    browser.open(make_page(tmp_path, ";".join(f"f{i}" for i in range(2000)) + " 1\n"))
    assert browser.name_at(0.5, 1) == "f0"
    assert re.fullmatch(r"↑ 1,9\d\d more rows", browser.text("#beyond"))
    browser.resize(*NARROW)
    browser.settle()
    assert browser.name_at(0.5, 1) == "f0"
    browser.search("f1999")
    browser.press("Enter")
    browser.settle()
    assert int(browser.name_at(0.5, 0)[1:]) > 1950
    browser.press("Escape", "i")
    browser.settle()
    assert browser.name_at(0.5, 1, from_top=True) == "f0"


def test_hottest_counts_a_stack_for_its_innermost_method_of_the_application(browser, tmp_path):
    browser.open(make_page(tmp_path, """\
org/apache/catalina/Valve.invoke;shop/Cart.add;java/util/List.add;shop/Item_[j] 40
org/apache/catalina/Valve.invoke;shop/Cart.add;shop/Item.price;memcpy 10
org/apache/catalina/Valve.invoke 20
start_thread;C2Compiler::compile_method 30
"""))
    assert browser.texts("#hot button") == [
        "Cart.add\n40.00%", "Item.price\n10.00%", "Not Java\n30.00%"]


def test_keys_move_and_zoom(page):
    for key, name in [("ArrowUp", "all"), ("ArrowUp", "main"), ("ArrowUp", "write"),
                      ("ArrowRight", "write"), ("ArrowLeft", "parse"), ("ArrowDown", "main"),
                      ("ArrowUp", "write"), ("Enter", "write")]:
        page.press(key)
        assert page.text("#status strong") == name, key
    assert page.name_at(0.2, 2) == "write"
    page.press("Backspace")
    assert page.name_at(0.2, 2) == "parse"
    page.press("?")
    assert "Search" in page.text("#keys")
    page.press("Escape")
    assert page.text("#keys") == ""


def test_table_sorts_and_picks(page):
    assert table_of(page) == [
        ("memcpy", "450", "450"), ("vfs_write_[k]", "400", "400"),
        ("Cache$Entry.get", "100", "100"), ("parse", "50", "300"), ("main", "0", "1,000"),
        ("write", "0", "600")]
    page.click("th button", "Total")
    totals = ["1,000", "600", "450", "400", "300", "100"]
    assert [row[2] for row in table_of(page)] == totals
    page.click("th button", "Total")
    assert [row[2] for row in table_of(page)] == totals[::-1]
    page.click("th button", "Frame")
    assert [row[0] for row in table_of(page)][1:4] == ["main", "memcpy", "parse"]
    page.click("td button", "Cache")
    assert page.text("#frame-total") == "Total: 10.00%, 100"
    page.press("t")
    assert table_of(page) == []


def test_long_table_comes_in_parts(browser, tmp_path):
    browser.open(make_page(tmp_path, "".join(f"f{i} {i}\n" for i in range(1, 151))))
    assert len(table_of(browser)) == 100
    browser.evaluate("document.getElementById('table-more').scrollIntoView()")
    browser.click("#table-more")
    assert [row[0] for row in table_of(browser)] == [f"f{i}" for i in range(150, 0, -1)]


def test_reversed_view_merges_leaves(page):
    page.click("#reversed")
    assert page.tooltip_at(0.2, 1)[:2] == ["memcpy", "Self: 45.00%, 450"]
    assert page.tooltip_at(0.2, 2)[:2] == ["parse", "Self of memcpy by this way: 25.00%, 250"]
    assert page.tooltip_at(0.4, 2)[:2] == ["write", "Self of memcpy by this way: 20.00%, 200"]
    page.search("^write")
    page.press("Enter")
    assert page.text("#status") == "All callers of write. write: 60.00%, 600"
    assert page.name_at(0.02, 2) == "main"


def test_icicle_hangs_from_the_top(page):
    page.click("#icicle")
    assert [page.name_at(0.9, row, from_top=True) for row in range(3)] == ["all", "main", "write"]
    assert page.name_at(0.9, 0) == ""


def test_theme_follows_the_system_and_the_key(browser, tmp_path):
    def brightness():
        paper = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", paper)[0]), sum(browser.colour_at(0.5, 1)[:3])

    browser.prefer("dark")
    browser.open(make_page(tmp_path, FOLDED))
    dark_paper, dark_box = brightness()
    browser.press("d")
    paper, box = brightness()
    assert dark_paper < 64 < 192 < paper
    assert dark_box < box


def test_diff_is_red_for_more_and_blue_for_less(browser, tmp_path):
    browser.open(make_page(tmp_path, BEFORE, AFTER))
    new, hot, same, gone = (browser.colour_at(x, 2) for x in (0.05, 0.25, 0.6, 0.9))
    assert gone[2] - gone[0] > 100
    assert new[0] - new[2] > hot[0] - hot[2] > 50
    assert abs(same[0] - same[2]) < 16
    assert browser.tooltip_at(0.25, 2)[:2] == [
        "hot", "Total: 20.00% (20) → 40.00% (80), +20.00 pt"]
    assert [row[:2] for row in table_of(browser)][:3] == [
        ("gone went", "−40.00"), ("new came", "+20.00"), ("hot", "+20.00")]
    browser.click("#weights button", "After")
    assert browser.name_at(0.1, 2) == "came"
    browser.click("#weights button", "Before")
    assert browser.name_at(0.7, 2) == "went"


def test_search_keeps_the_colours_of_a_diff(browser, tmp_path):
    browser.open(make_page(tmp_path, BEFORE, AFTER))
    middle = "[...byId('graph').getContext('2d').getImageData(byId('graph').width * arguments[0], "\
             "byId('graph').height - 40, 1, 1).data]"
    red, blue = (browser.evaluate(middle, x) for x in (0.3, 0.95))
    browser.search("hot|went")
    assert [browser.evaluate(middle, x) for x in (0.3, 0.95)] == [red, blue] and red != blue
    assert browser.colour_at(0.6, 2)[3] < 128


def test_diff_names_both_sides_on_a_small_screen(browser, tmp_path):
    def side(start, seconds, stacks, losses=""):
        whole = encode(stacks, period_ns=10**7, capture=f'event: "cpu" {losses}')
        return whole + encode_text(f"start_unix_ns: {start}000000000 "
                                   f"duration_ns: {seconds}000000000")

    (tmp_path / "monday.pb").write_bytes(side(1_700_000_000, 30, {"a": 60, "[lost]": 40},
                                              'losses { reason: "the ring was full" value: 40 }'))
    (tmp_path / "tuesday.pb").write_bytes(side(1_700_086_400, 45, {"a": 50}))
    mixstack.run("diff", "monday.pb", "tuesday.pb", "-f", "diff.html", cwd=tmp_path)
    browser.resize(640, 650)
    facts = browser.open(tmp_path / "diff.html").texts("#facts dd")
    monday, tuesday = (time.strftime("%F %T %Z", time.localtime(start))
                       for start in (1_700_000_000, 1_700_086_400))
    assert facts[:2] == [f"monday.pb: 100 samples of 10 ms each, from {monday}, for 30.0 s",
                         f"tuesday.pb: 50 samples of 10 ms each, from {tuesday}, for 45.0 s"]
    assert {"before: 40 samples: the ring was full", "after: nothing"} <= set(facts)
    assert "as percentages" not in browser.text("#facts")
    browser.click("#details")
    assert "as percentages" in browser.text("#facts")


def test_absolute_diff_is_not_scaled(browser, tmp_path):
    browser.open(make_page(tmp_path, BEFORE, AFTER, flags=["--absolute"]))
    assert ("same", "+40", "+40") in table_of(browser)


def test_absolute_diff_compares_time_whatever_the_interval(browser, tmp_path):
    (tmp_path / "before").write_bytes(encode({"same": 1000, "grown": 500}, period_ns=10**6))
    (tmp_path / "after").write_bytes(encode({"same": 100, "grown": 80}, period_ns=10**7))
    mixstack.run("diff", "before", "after", "--absolute", "-f", "diff.html", cwd=tmp_path)
    browser.open(tmp_path / "diff.html")
    assert browser.tooltip_at(0.1, 1)[:2] == [
        "grown", "Total: 33.33% (50 samples) → 44.44% (80 samples), +30"]
    assert table_of(browser)[0] == ("grown", "+30", "+30")


def test_hostile_names_stay_text(browser, tmp_path):
    browser.open(make_page(tmp_path, "".join(f"{name} 1\n" for name in HOSTILE)))
    names = sorted(HOSTILE)
    shown = [browser.name_at((i + 0.5) / len(names), 1) for i in range(len(names))]
    # Line separators count as control characters, whose bytes are replaced.
    assert shown == [re.sub("[\u2028\u2029]", "???", name) for name in names]
    for row in range(len(names)):
        browser.click(f"#table-rows tr:nth-child({row + 1}) button")
        assert browser.texts("#frame-name, #frame-total") == [shown[row], "Total: 12.50%, 1"]
    assert browser.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        None, 0, 4]


def test_hostile_names_stay_text_through_the_url(browser, tmp_path):
    names = [name for name in HOSTILE if "\u2028" not in name]
    file = make_page(tmp_path, f"{';'.join(names)} 1\n")
    browser.open(file).click_at(0.5, len(names))
    browser.reload()
    assert browser.text("#frame-name") == names[-1] and set(names) <= set(labels_of(browser))
    browser.press("Y")
    assert browser.clipboard().split("\n") == names[::-1]
    for name in (*HOSTILE, "constructor"):
        texts = ("search", "zoom", "frame", "event", "sort", "width", "colour", "theme", "row",
                 "from", "to", "finding", name)
        browser.go(f"{file.as_uri()}#{urlencode(dict.fromkeys(texts, name))}")
        browser.wait_for("the view", lambda: browser.evaluate("byId('search').value") == name)
        assert browser.name_at(0.5, 0) == "all"
    assert browser.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        None, 0, 4]


def test_empty_page_says_why(browser, tmp_path):
    browser.open(make_page(tmp_path, FOLDED, flags=["-I", "absent"]))
    browser.press(*"trin", "ArrowUp", "ArrowUp", "ArrowLeft", "Enter")
    assert browser.text("#empty") == "No stack is left by -I and -X."


def test_page_draws_other_data_in_the_same_zoom(page, tmp_path):
    other = make_page(tmp_path, "main;idle 10\nmain;write;fsync 30\n").read_text()
    data, stacks, _ = re.findall(r'<script id="\w+".*?>(.*?)</script>', other)
    page.click_at(0.9, 2)
    page.evaluate("page.show(JSON.parse(arguments[0]), arguments[1])", data, stacks)
    assert page.text("#status") == "write: 75.00%, 30"
    assert page.name_at(0.02, 3) == "fsync"


def test_several_events_have_a_tab_each(browser, burner, tmp_path):
    with mixstack.record(burner, "-e", "cpu,wall", "-f", tmp_path / "both.html") as capture:
        burner.run("spin", 50)
        assert capture.stop().status == 0
    browser.open(tmp_path / "both.html")

    browser.search("spin")
    for title in ("Wall-clock time", "CPU profile", "Wall-clock time"):
        browser.click("#events button", title)
        assert browser.text("h1").startswith(title)
        assert browser.text("#matched").startswith("Matched")
    browser.reload()
    assert browser.text("h1").startswith("Wall-clock time")
