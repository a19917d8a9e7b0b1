"""The HTML flame graph, in a real browser."""

import re
import time

import pytest

from harness import mixstack
from harness.pprof import encode
from harness.workload import start_native

pytestmark = pytest.mark.untimed

MIB = 1 << 20
NARROW = (1000, 600)

# Boxes are in the order of their names, so each one's place follows from these.
FOLDED = """\
main;app/Cache$Entry.get_[j] 100
main;parse 50
main;parse;parse;memcpy 250
main;write;memcpy 200
main;write;vfs_write_[k] 400
"""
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
def make_page(tmp_path):
    def make(*folded, flags=()):
        inputs = [tmp_path / f"{i}.folded" for i in range(len(folded))]
        for path, text in zip(inputs, folded):
            path.write_text(text)
        output = tmp_path / f"{len(list(tmp_path.glob('*.html')))}.html"
        result = mixstack.run("diff" if len(folded) == 2 else "convert", *inputs, *flags,
                              "-f", output)
        assert result.status == 0, result.stderr
        return output
    return make


@pytest.fixture
def page(browser, make_page):
    return browser.open(make_page(FOLDED))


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


def table_of(page):
    cells = page.texts("#table-rows td")
    return [(name, self.split()[0], total.split()[0])
            for self, total, name in zip(cells[::3], cells[1::3], cells[2::3])]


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


def test_root_of_a_deep_graph_is_in_view(browser, make_page):
    browser.open(make_page(";".join(f"f{i}" for i in range(2000)) + " 1\n"))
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


def test_search_counts_each_stack_once(page):
    for pattern, said in {
        "memcpy": "Matched 45.00%, 450",
        "parse": "Matched 30.00%, 300",
        "^(parse|memcpy)$": "Matched 50.00%, 500",
        "cache": "Matched 10.00%, 100",
        "Cache$Entry": "Matched 10.00%, 100",
        "Parse": "No frame matches",
    }.items():
        assert page.search(pattern) == said, pattern


def test_search_marks_matches_and_zooms_to_them(page):
    plain = page.colour_at(0.5, 3)
    page.search("memcpy")
    assert page.colour_at(0.5, 3) != plain
    assert page.colour_at(0.5, 3)[3] == 255 > page.colour_at(0.9, 3)[3]
    assert [row[0] for row in table_of(page)] == ["memcpy"]
    page.press("Enter")
    assert page.text("#status") == "memcpy: 25.00%, 250"
    page.press("n")
    assert page.text("#status") == "memcpy: 20.00%, 200"
    assert page.name_at(0.02, 2) == "write"
    page.press("Escape", "Escape")
    assert page.text("#matched") == ""
    assert page.colour_at(0.5, 3) == plain


def test_invalid_regex_gives_a_message(page):
    assert page.search("parse(").startswith("No frame matches (as a regex: ")
    page.press("Enter", "n")
    assert page.search("parse").startswith("Matched")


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


def test_long_table_comes_in_parts(browser, make_page):
    browser.open(make_page("".join(f"f{i} {i}\n" for i in range(1, 151))))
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


def test_theme_follows_the_system_and_the_key(browser, make_page):
    def brightness():
        paper = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", paper)[0]), sum(browser.colour_at(0.5, 1)[:3])

    browser.prefer("dark")
    browser.open(make_page(FOLDED))
    dark_paper, dark_box = brightness()
    browser.press("d")
    paper, box = brightness()
    assert dark_paper < 64 < 192 < paper
    assert dark_box < box


def test_diff_is_red_for_more_and_blue_for_less(browser, make_page):
    browser.open(make_page(BEFORE, AFTER))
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


def test_absolute_diff_is_not_scaled(browser, make_page):
    browser.open(make_page(BEFORE, AFTER, flags=["--absolute"]))
    assert ("same", "+40", "+40") in table_of(browser)


def test_absolute_diff_compares_time_whatever_the_interval(browser, tmp_path):
    (tmp_path / "before").write_bytes(encode({"same": 1000, "grown": 500}, period_ns=10**6))
    (tmp_path / "after").write_bytes(encode({"same": 100, "grown": 80}, period_ns=10**7))
    mixstack.run("diff", "before", "after", "--absolute", "-f", "diff.html", cwd=tmp_path)
    browser.open(tmp_path / "diff.html")
    assert browser.tooltip_at(0.1, 1)[:2] == [
        "grown", "Total: 33.33% (50 samples) → 44.44% (80 samples), +30"]
    assert table_of(browser)[0] == ("grown", "+30", "+30")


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


def test_leak_page_has_the_stack_of_a_peak_that_left_nothing(browser, tmp_path):
    report, page = tmp_path / "leaks.pb.gz", tmp_path / "leaks.html"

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
    browser.open(page)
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


def test_hostile_names_stay_text(browser, make_page):
    browser.open(make_page("".join(f"{name} 1\n" for name in HOSTILE)))
    names = sorted(HOSTILE)
    shown = [browser.name_at((i + 0.5) / len(names), 1) for i in range(len(names))]
    # Line separators count as control characters, whose bytes are replaced.
    assert shown == [re.sub("[\u2028\u2029]", "???", name) for name in names]
    for row in range(len(names)):
        browser.click(f"#table-rows tr:nth-child({row + 1}) button")
        assert browser.texts("#frame-name, #frame-total") == [shown[row], "Total: 12.50%, 1"]
    assert browser.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        None, 0, 4]


def test_page_asks_for_nothing_but_itself(browser, leak_file):
    browser.requests()
    browser.open(leak_file).press(*"tritwcd?")
    browser.settle()
    assert set(browser.requests()) <= {leak_file.as_uri()} and browser.errors() == []
    browser.evaluate("new Image().src = 'data:,'")
    browser.wait_for("a refusal", lambda: "refused to load" in "".join(browser.errors()))


def test_empty_page_says_why(browser, make_page):
    browser.open(make_page(FOLDED, flags=["-I", "absent"]))
    browser.press(*"trin", "ArrowUp", "ArrowUp", "ArrowLeft", "Enter")
    assert browser.text("#empty") == "No stack is left by -I and -X."


def test_page_draws_other_data_in_the_same_zoom(page, make_page):
    other = make_page("main;idle 10\nmain;write;fsync 30\n").read_text()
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
