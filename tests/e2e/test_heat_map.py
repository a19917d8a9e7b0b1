"""The heat map of the HTML page, in a real browser."""

import re
import time

import pytest

from harness import mixstack
from harness.flame_page import view_of
from harness.pprof import encode_text

pytestmark = pytest.mark.untimed

START, MS = 1_700_000_000, 10**6
# For 10 s, a column is a second of 20 cells.
COLUMN_PX, CELL_PX, CELL_MS = 64, 5, 50
HOSTILE_CAUSE = "</script><img src=x onerror=window.ran=1>"
PAUSES = f"""pauses {{ has_jvm: true
    series {{ cause: "System.gc()" operation: "G1CollectFull"
              steps_ns: {START * 1000 * MS + 3000 * MS} paused_ns: {300 * MS} }}
    series {{ cause: "{HOSTILE_CAUSE}"
              steps_ns: {START * 1000 * MS + 8000 * MS} paused_ns: {20 * MS} }}
    series {{ kind: 1 cgroup: "/shop"
              steps_ns: {START * 1000 * MS + 7000 * MS} paused_ns: {100 * MS} }} }}"""


def sampled(times_ms):
    """One sample at each time."""
    steps = [later - earlier for earlier, later in zip([-START * 1000, *times_ms], times_ms)]
    return f"values: {len(steps)} times {{ steps: {steps} values: {[1] * len(steps)} }}"


def make_page(folder, stacks, seconds=10, event="cpu", types=("samples", "count"), flags=()):
    """`stacks` maps the name of each one's only frame to its values and times."""
    text = "".join(f'strings: "{it}" ' for it in ("", *types, *stacks))
    text += "".join(f"sample_types {{ type: {i} unit: {i + 1} }} " for i in range(1, len(types), 2))
    for id, fields in enumerate(stacks.values(), 1):
        text += (f"samples {{ location_ids: {id} {fields} }} "
                 f"locations {{ id: {id} lines {{ function_id: {id} }} }} "
                 f"functions {{ id: {id} name: {id + len(types)} }} ")
    text += (f"start_unix_ns: {START * 1000 * MS} duration_ns: {seconds * 1000 * MS} "
             f'capture {{ event: "{event}" time_resolution_ns: {MS} {PAUSES} }}')
    (folder / "in.pb").write_bytes(encode_text(text))
    result = mixstack.run("convert", folder / "in.pb", *flags, "-f", folder / "page.html")
    assert result.status == 0, result.stderr
    return folder / "page.html"


# Requests are served at 100 Hz, but not during the pause, in which two threads collect.
SPIKE = {"collect": sampled(list(range(3000, 3300, 5))),
         "serve": sampled([ms for ms in range(0, 10000, 10) if not 3000 <= ms < 3300])}


@pytest.fixture(autouse=True)
def wide_window(browser):
    browser.resize(1600, 800)


@pytest.fixture(scope="module")
def spike_file(tmp_path_factory):
    return make_page(tmp_path_factory.mktemp("spike"), SPIKE)


@pytest.fixture
def page(browser, spike_file):
    return browser.open(spike_file)


def place_of(ms, share):
    """Within the heat map."""
    return (ms // 1000 + share) * COLUMN_PX, (ms % 1000 // CELL_MS + 0.5) * CELL_PX


def drag(page, first_ms, last_ms):
    box = page.evaluate("document.getElementById('heat-map').getBoundingClientRect().toJSON()")
    page.drag_between(*([box["left"] + x, box["top"] + y]
                        for x, y in (place_of(first_ms, 0.5), place_of(last_ms, 0.5))))


def colour_at(page, ms, share):
    colour = page.evaluate("[...document.getElementById('heat-map').getContext('2d')"
                           ".getImageData(...arguments, 1, 1).data]", *place_of(ms, share))
    return "rgb({}, {}, {})".format(*colour)


def legend_of(page):
    return dict(zip(page.texts("#heat-legend li"), page.evaluate(
        "[...document.querySelectorAll('#heat-legend .swatch')]"
        ".map(node => getComputedStyle(node).backgroundColor)")))


def total_of(page):
    return page.tooltip_at(0.5, 0)[1]


def test_cells_pauses_and_throttling_have_the_colours_of_the_legend(page):
    legend = legend_of(page)
    assert colour_at(page, 3100, 0.5) == legend["Up to 10 samples in 50 ms"]
    assert colour_at(page, 3100, 0.1) == legend["JVM paused"]
    assert colour_at(page, 7050, 0.9) == legend["Throttled"]
    usual = {colour_at(page, ms, share) for ms in (2950, 3300, 7100) for share in (0.1, 0.5, 0.9)}
    assert len(usual) == 1 and usual.isdisjoint(legend.values())


def test_a_drag_gives_that_moment_alone_or_against_the_rest(page):
    drag(page, 3250, 2900)
    clock = time.strftime("%H:%M:%S", time.localtime(START + 3))
    assert page.text("#heat-part").endswith(
        f"to {clock}.300 (2.9s to 3.3s): 70 samples. "
        f"A pause of 300 ms at {clock}.000, for System.gc() (G1CollectFull).")
    assert page.tooltip_at(0.1, 1)[:2] == ["collect", "Total: 85.71%, 60 samples"]

    page.click("#heat-modes button", "Against the rest")
    assert page.tooltip_at(0.9, 1)[:2] == [
        "serve", "Total: 14.29% (10 samples) here, 100.00% (960 samples) in the rest, −85.71 pt"]
    page.click("#heat-clear")
    assert total_of(page) == "Total: 100.00%, 1,030 samples"


def test_keys_choose_a_time_and_step_through_pauses(page):
    page.press("h", "Home", *["ArrowRight"] * 7)
    page.press("ArrowDown", shift=True)
    assert page.text("#heat-part").endswith(
        "(7s to 7.1s): 10 samples. Throttled for 100 ms, in cgroup /shop.")
    page.press("p")
    assert HOSTILE_CAUSE in page.text("#heat-part") and not page.evaluate("window.ran")
    page.press("P")
    assert "(3s to 3.3s)" in page.text("#heat-part")
    assert total_of(page) == "Total: 100.00%, 60 samples"
    page.press("x")
    assert "(970 samples) in the rest" in total_of(page)
    page.press("h", "ArrowUp", "ArrowUp")
    assert page.text("#status strong") in ("collect", "serve")
    assert "(3s to 3.3s)" in page.text("#heat-part")
    page.press("Escape")
    assert total_of(page) == "Total: 100.00%, 1,030 samples"


def test_a_search_shows_when_its_matches_ran(page):
    page.search("serve")
    full = legend_of(page)["Matches, up to 5 samples in 50 ms"]
    assert colour_at(page, 2950, 0.5) == full != colour_at(page, 3100, 0.5)


def test_the_url_keeps_the_time_and_a_saved_file_has_only_that(page):
    drag(page, 3250, 2900)
    page.press("s")
    saved = page.download()
    assert saved.read_text() == "collect 60\nserve 10\n"
    assert re.fullmatch(r"CPU-profile-of-in-pb-2023-11-1\d-.*-2-9s-to-3-3s\.folded", saved.name)
    page.press("x")
    assert view_of(page) == {"from": f"{START + 2}.9", "to": f"{START + 3}.3", "against": "1"}
    page.reload()
    assert "(2.9s to 3.3s)" in page.text("#heat-part") and "in the rest" in total_of(page)
    page.back(2)
    assert total_of(page) == "Total: 100.00%, 1,030 samples"


def test_the_map_follows_the_zoom(page):
    page.click_at(0.9, 1)
    page.settle()
    full = legend_of(page)["The zoom, up to 5 samples in 50 ms"]
    assert colour_at(page, 2950, 0.5) == full != colour_at(page, 3100, 0.5)


def test_a_wait_is_spread_over_the_time_that_it_took(browser, tmp_path):
    wait = (f"values: [1, {2000 * MS}] times {{ steps: {START * 1000 + 1025} "
            f"values: {2000 * MS} counts: 1 spans_ns: {2000 * MS} }}")
    page = browser.open(make_page(tmp_path, {"park": wait}, event="offcpu",
                                  types=("waits", "count", "off_cpu", "nanoseconds")))
    for first_ms, last_ms, total in ((500, 1150, "175 ms in 1 wait"), (2500, 4000, "525 ms")):
        drag(page, first_ms, last_ms)
        assert total_of(page) == f"Total: 100.00%, {total}"
    drag(page, 5000, 6000)
    assert page.text("#empty") == "Nothing was recorded in this part."


def test_a_filter_applies_to_the_heat_map(browser, tmp_path):
    page = browser.open(make_page(tmp_path, SPIKE, flags=("-X", "collect")))
    assert "Up to 5 samples in 50 ms" in legend_of(page)


def test_a_recording_has_a_heat_map_and_folded_stacks_have_none(browser, burner, tmp_path):
    with mixstack.record(burner, "-f", tmp_path / "cpu.html") as capture:
        burner.run("spin", 100)
        assert capture.stop().status == 0
    page = browser.open(tmp_path / "cpu.html")
    page.press("h")
    page.press("End", shift=True)
    assert int(re.search(r": (\d+) samples", page.text("#heat-part"))[1]) > 50

    (tmp_path / "cpu.folded").write_text("main 1\n")
    mixstack.run("convert", tmp_path / "cpu.folded", "-f", tmp_path / "cpu.html")
    page = browser.open(tmp_path / "cpu.html")
    page.press("h", "p", "x")
    assert page.texts("#time, #heat") == [] and total_of(page) == "Total: 100.00%, 1"
