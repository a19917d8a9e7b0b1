"""The daemon's timeline page, in real browsers."""

import re
import time
from datetime import datetime
from urllib.parse import quote, urlsplit

import pytest

from harness import http
from harness.folded import Profile
from harness.incident import BURN_MS, DAY_MS, HOSTILE, SPIN_MS, stage_incident
from harness.timeline import Timeline

pytestmark = pytest.mark.untimed

MIB = 1 << 20
HOUR_MS = 3_600_000
SPIN = "workloads/Spin.burn"


@pytest.fixture(scope="module")
def incident(tmp_path_factory, one_jdk):
    with stage_incident(tmp_path_factory.mktemp("timeline"), one_jdk) as staged:
        yield staged


@pytest.fixture
def page(browser, incident):
    page = Timeline(browser, incident.address)
    page.resize(1500, 1000)
    yield page
    assert page.errors() == []


def work_shown(page):
    return page.frame_names() & {"run_spin", "run_clock", SPIN, "yesterday", "spike", "calm"}


def hosts_time(ms, layout="%H:%M:%S"):
    return time.strftime(layout, time.gmtime(ms // 1000 + 5.5 * 3600))


def ms_of(iso):
    return round(1000 * datetime.strptime(iso, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp())


def seconds_of(page, what):
    amount, unit = re.search(rf"([\d.]+) (m?s) {what}", page.text("#selection")).groups()
    return float(amount) / (1000 if unit == "ms" else 1)


def compares_amounts(page):
    is_pressed = bool(page.texts("#absolute[aria-pressed=true]"))
    assert is_pressed == ("as they are" in page.in_flames(
        "document.getElementById('facts').textContent"))
    return is_pressed


def suggestions(page):
    return set(page.evaluate("[...document.querySelectorAll('#suggestions option')]"
                             ".map(option => option.value)"))


def test_dragging_shows_that_range_and_the_url_keeps_it(page, incident):
    gap = tuple(map(incident.share, incident.gap))
    middle = sum(gap) / 2
    page.visit(incident.whole)
    assert "Drag" in page.text("#selection")
    assert pytest.approx(gap, abs=0.005) in page.boxes(".gap")
    assert "nothing was recorded" in page.tooltip(middle)
    page.drag(0.001, middle)
    assert work_shown(page) == {"run_spin", SPIN}
    assert page.place["to"] == http.iso(incident.gap[0])

    page.drag(0.999, middle)
    assert work_shown(page) == {"run_clock"}
    page.reload()
    assert work_shown(page) == {"run_clock"}
    page.back()
    assert work_shown(page) == {"run_spin", SPIN}
    assert {urlsplit(url).hostname for url in page.requests()} <= {"127.0.0.1", None}


def test_keys_select_and_zoom(page, incident):
    page.visit(incident.whole).press("ArrowLeft")
    last = page.place
    assert last["to"] == http.iso(incident.whole[1])
    page.press("ArrowLeft", shift=True)
    assert page.place["from"] < last["from"] and page.place["to"] == last["to"]
    page.press("+")
    assert page.place["since"] == page.place["from"]
    page.press("-")
    assert page.place["since"] < page.place["from"]
    page.press("Escape")
    assert "from" not in page.place


def test_each_service_has_its_own_band_and_row(page, incident):
    spin = f"workloads.Spin pid {incident.pids['Spin']}"
    page.visit(incident.whole, incident.early)
    rows = {name: float(rate.lstrip("<")) for name, rate in page.services().items()}
    seconds = (incident.early[1] - incident.early[0]) / 1000
    assert {name.rsplit(" pid ", 1)[1] for name in rows if " pid " in name} == set(
        map(str, incident.pids.values()))
    assert rows[spin] == pytest.approx(SPIN_MS / 1000 / seconds, rel=0.2, abs=0.01)
    swatches, areas = (page.evaluate("[...document.querySelectorAll(arguments[0])].map(node => "
                                     "getComputedStyle(node)[arguments[1]])", *how) for how in (
        ("#services .swatch", "backgroundColor"), ("#bars path", "fill")))
    assert len(set(swatches)) == len(rows) and set(swatches) < set(areas)

    page.click("#services button", "workloads.Spin")
    assert list(page.services()) == [spin] and work_shown(page) == {SPIN}
    assert seconds_of(page, "of CPU time") == pytest.approx(SPIN_MS / 1000, rel=0.2)

    page.visit(selection=incident.spike, since="6h")
    rows = page.services()
    assert {name for name, rate in rows.items() if rate != "0.00"} == {
        "service0 com.example.Main0, pid 1000", "service1 com.example.Main1, pid 1001"}
    # It is idle in the selection, but its colour is in the timeline.
    assert rows[spin] == "0.00"


@pytest.mark.parametrize("width", [1366, 640])
def test_small_window_shows_the_graph_of_a_selection(page, incident, width):
    def room():
        box = page.evaluate("document.querySelector('iframe').getBoundingClientRect()")
        assert box["top"] >= 0 and box["bottom"] <= 651
        return box["height"]

    page.resize(width, 650)
    page.visit(incident.whole, incident.early, service="workloads.Spin")
    usual = room()
    page.press("g")
    page.follow(page.url)
    assert not page.texts("#plot") and room() >= usual + (100 if width > 800 else 0)
    page.compare("other")
    assert page.texts("#plot")


def test_graph_takes_a_pattern_from_the_link(page, incident):
    page.visit(incident.whole, incident.early, graph="search=*Spin.b*")
    page.wait_for("the search", lambda: page.in_flames(
        "document.getElementById('matched').textContent").startswith("Matched"))


def test_leak_report_is_named_for_its_service_and_has_a_legend(page, incident):
    page.visit(incident.whole, service="workloads.Swelling").click("#marks button")
    assert f"of workloads.Swelling (pid {incident.pids['Swelling']})" in page.text("#selection")
    assert "Report: leak" in page.texts("#plot-legend li")


def test_suggestions_are_of_the_selection(page, incident):
    real = {"workloads.Spin", f"workloads.Spin (pid {incident.pids['Spin']})", HOSTILE}
    made_up = {"service0", "com.example.Main0 (pid 1000)", "service0.service"}
    assert real | made_up <= suggestions(page.visit(since="6h"))
    page.visit(selection=incident.spike, since="6h", process="service1")
    assert suggestions(page) & (real | made_up) == made_up


def test_filter_takes_what_the_page_shows_and_says_if_nothing_matches(page, incident):
    pid = incident.pids["Spin"]
    page.visit(incident.whole, incident.early, panel="jvms")
    for text in ("workloads.Spin", f" workloads.Spin pid {pid} ", SPIN):
        page.enter("process", text)
        assert list(page.services()) == page.texts("#lanes h3") == [
            f"workloads.Spin pid {pid}"], text

    page.enter("process", "checkout")
    page.press("m")
    for place in ("#nothing", "#message"):
        assert re.match("No process that matches “checkout” .* The range has .*workloads.Spin",
                        page.text(place))
    assert not page.boxes("#bars path, iframe") and "cores" not in page.text("#selection")


@pytest.mark.parametrize("text, service", [
    *((text, "workloads.Spin") for text in (
        "{pid}", "pid {pid}", "java (pid {pid})", "[workloads.Spin pid={pid}]", "workloads/Spin",
        "[workloads.Spin, 9 processes]", "spin", "*.Sp*")),
    *((text, "service0") for text in (
        "service0", "service0.service", "com.example.Main0", "com/example/Main0.main")),
])
def test_process_filter_takes_each_spelling(incident, text, service):
    text = quote(text.format(pid=incident.pids["Spin"]))
    answer = http.get(incident.daemon.socket, f"/timeline?since=6h&process={text}").json
    assert [found["name"] for found in answer["services"]] == [service]


def test_selection_is_compared_with_yesterday_or_another_range(page, incident):
    page.visit(incident.whole, incident.early).compare("yesterday")
    assert work_shown(page) == {"run_spin", SPIN, "yesterday"}
    assert hosts_time(incident.early[0] - DAY_MS, "%b %-d, %H:%M:%S") in page.text("#baseline")
    assert "0.10 cores" in page.text("#baseline")
    rows = page.services()
    mean, change = rows[f"workloads.Spin pid {incident.pids['Spin']}"].split()
    assert change == f"+{mean}" and rows["service0 com.example.Main0, pid 1000"].startswith("0.00")

    page.compare("other")
    assert "drag" in page.text("#baseline")
    page.drag(incident.share(sum(incident.gap) / 2), 0.999)
    assert work_shown(page) == {"run_spin", SPIN, "run_clock"}
    assert page.place["to"] == http.iso(incident.early[1])
    page.compare("week")
    assert "Nothing was recorded in the range to compare with" in page.text("#message")

    page.visit(selection=incident.spike, since="6h", compare="before")
    assert work_shown(page) == {"spike", "calm"}
    assert sum(float(figures.split()[1]) for figures in page.services().values()) == pytest.approx(
        0.55, abs=0.011)
    assert compares_amounts(page)
    page.click("#absolute")
    assert not compares_amounts(page.follow(page.url))

    longer = "/".join(http.iso(incident.spike[0] - ms) for ms in (50_000, 0))
    assert not compares_amounts(page.visit(selection=incident.spike, since="6h", compare=longer))
    page.click("#absolute")
    assert compares_amounts(page)


def test_each_recorded_event_has_a_timeline_and_a_graph(page, incident):
    page.visit(incident.whole, incident.early, process="Waiting")
    assert page.texts("#events button") == ["CPU", "Locks"]
    page.click("#events button", "Locks")
    assert "lock" in page.text("#measure") and "threads on average" in page.text("#selection")
    assert seconds_of(page, "of waiting") == pytest.approx(incident.waited_seconds, rel=0.3)
    assert "workloads/Waiting.enterMonitor" in page.frame_names()
    page.press("e")
    assert "cores on average" in page.text("#selection")


def test_lanes_have_memory_pauses_and_leaks_on_the_timeline_s_axis(page, incident):
    def lane(name):
        index, = (i for i, title in enumerate(page.texts("#lanes h3")) if name in title)
        return f"#lanes .lane:nth-child({index + 1})"

    def jvm(name):
        since, until = incident.whole
        return http.get(incident.daemon.socket,
                        f"/jvms?name={name}&since={since}&until={until}").json["jvms"][0]

    page.visit(incident.whole)
    assert {"Java heap", "malloc", "Metaspace", "Leak"} < set(page.texts("#jvm-legend li"))
    assert page.boxes("#lanes .chart") == [pytest.approx((0, 1), abs=0.001)] * 4

    leaking = lane("Swelling")
    assert leaking.endswith("(1)")
    grown = float(re.search(r"malloc grew by ([\d.]+) MiB", page.text(leaking))[1])
    assert grown == pytest.approx(incident.leaked_bytes / MIB, rel=0.2)
    times = jvm("Swelling")["memory"]["series"]["time_ms"]
    early, late = (float(re.search(r"malloc ([\d.]+) MiB",
                                   page.tooltip(incident.share(ms), f"{leaking} .chart"))[1])
                   for ms in (times[0] + 100, times[-1] - 100))
    assert 2 * early < late == pytest.approx(incident.leaked_bytes / MIB, rel=0.2)
    assert re.match(r"\d+ likely leak.*Swelling\.keepBuffer", page.text(f"{leaking} button"))
    assert page.boxes(f"{leaking} button")[0][1] == pytest.approx(
        incident.share(incident.gap[0]), abs=0.1)

    longest = max(jvm("Pausing")["pauses"], key=lambda pause: pause["longest_us"])
    assert incident.collection[0] <= longest["time_ms"] <= incident.collection[1]
    at = incident.share(longest["time_ms"] + longest["longest_us"] / 2000)
    assert any(start - 0.01 < at < end + 0.01
               for start, end in page.boxes(f"{lane('Pausing')} .pauses path"))
    assert "pause" in page.tooltip(at, f"{lane('Pausing')} .chart")
    assert "Pause of" in page.tooltip(at)

    page.click(f"{leaking} button")
    assert "final leak report" in page.text("#selection")
    assert "workloads/Swelling.keepBuffer" in page.frame_names()


def test_selection_s_figures_are_the_same_at_any_zoom(page, incident):
    start, end = incident.spike
    for hours in (0.05, 1, 6, 24):
        view = start - int(hours * HOUR_MS / 2), start + int(hours * HOUR_MS / 2)
        page.visit(view, incident.spike, panel="jvms")
        assert "(12 s): 0.65 cores on average, 7.8 s of CPU time" in page.text("#selection"), hours
    # A bar that is longer than the spike still shows how high it was.
    page.resize(2600, 600)
    page.visit((start - 6 * HOUR_MS, end + 6 * HOUR_MS))
    assert any("0.65 in its busiest second" in page.tooltip(share)
               for share in (0.499, 0.4995, 0.5, 0.5005, 0.501))


def test_range_that_was_used_is_shown_if_the_data_is_coarser(page, incident):
    start, end = incident.untimed
    page.visit((start - 60_000, end + 60_000), (start + 20_000, start + 32_000))
    assert re.search(f"{hosts_time(start)} – .*{hosts_time(end)} IST \\(60 s\\).*coarser",
                     page.text("#selection"))
    assert "may not have been recorded" in page.evaluate(
        "(document.querySelector('#panels [value=jvms]').click(), document.body.innerText)")


def test_link_shows_what_its_sender_saw(page, incident):
    page.visit(selection=incident.early, since="15m", process="Spin")
    assert page.texts("#presets [aria-pressed=true]") == ["15 min"]
    page.press("d")
    page.in_flames("document.getElementById('reversed').click()")
    page.wait_for("the graph's view", lambda: "reversed" in page.place.get("graph", ""))
    link, sent, figures = page.url, page.place, page.text("#selection")
    page.back()
    page.wait_for("the graph to follow", lambda: page.in_flames(
        "document.getElementById('reversed').ariaPressed") == "false")

    # The sender's own tab moves on, even after a reload.
    page.reload()
    assert page.place["until"] > sent["until"] and page.value("until") == "now"

    page.follow(link).press("u")
    assert page.place == sent and page.text("#selection") == figures
    assert ms_of(sent["until"]) - ms_of(sent["since"]) == 15 * 60_000
    assert page.value("until") == hosts_time(ms_of(sent["until"]), "%F %T")
    assert page.in_flames("[document.documentElement.className, "
                          "document.getElementById('reversed').ariaPressed]") == ["dark", "true"]
    page.in_flames("document.getElementById('dark').click()")
    page.wait_for("the graph's theme", lambda: page.place["theme"] == "light")
    # Only the graph's own word counts.
    page.evaluate("postMessage({ mixstackView: 'theme=dark', isStep: true }, '*')")
    page.settle()
    assert page.evaluate("document.documentElement.className") == ""


def test_downloads_are_named_for_their_service_and_time(page, incident):
    start = hosts_time(incident.early[0], "%Y%m%d-%H%M%S")
    page.visit(incident.whole, incident.early, service="workloads.Spin")
    page.click("#downloads a", "JFR")
    file = page.download()
    assert re.fullmatch(rf"workloads\.Spin_cpu_{start}-IST_\d+s\.jfr", file.name)
    assert file.read_bytes().startswith(b"FLR\0")

    page.enter("process", HOSTILE)
    page.click("#downloads a", "folded")
    file = page.download()
    assert re.fullmatch(rf"_img_src_x_a___cpu_{start}-IST_\d+s\.folded", file.name)
    burnt = Profile.parse(file.read_text()).under("run_spin")
    assert burnt.total == incident.daemon.query().profile.under("run_spin").total
    assert 2 * burnt.total == pytest.approx(BURN_MS, rel=0.2)


def test_all_times_are_in_the_host_s_zone(page, incident):
    start, end = incident.spike
    page.set_zone("America/New_York")
    page.visit(selection=incident.spike)
    page.enter("since", hosts_time(start - 40_000, "%F %T"))
    page.enter("until", hosts_time(start + 20_000, "%F %T"))
    assert ms_of(page.place["since"]) == start - 40_000 and page.text("#zone") == "IST"
    assert hosts_time(start) in page.texts("#ticks span")
    for text in (page.text("#selection"), page.tooltip(40.5 / 60),
                 page.in_flames("document.querySelector('header').textContent")):
        assert re.search(f"{hosts_time(start)}( – [^I]*)? IST", text), text


def test_hostile_names_stay_text(page, incident):
    page.visit(incident.late, incident.whole).click("#services button", HOSTILE)
    assert page.place["service"] == page.value("process") == HOSTILE
    assert work_shown(page) == {"run_spin", "run_clock"}
    assert any(HOSTILE in page.tooltip(share / 20) for share in range(19, 0, -1))
    assert page.evaluate("document.images.length") == page.in_flames("document.images.length") == 0

    page.visit(selection=(10**12, 10**12 + 1000), since=HOSTILE, process=HOSTILE, theme=HOSTILE,
               compare=HOSTILE, graph=HOSTILE)
    assert HOSTILE in page.text("#nothing") and "Nothing was recorded" in page.text("#message")
    assert page.evaluate("document.images.length") == 0
    assert all("status of 400" in error for error in page.errors())


def test_links_of_the_first_release_still_open(page, incident):
    report, = http.get(incident.daemon.socket, "/timeline?name=Swelling").json["leak_reports"]
    page.visit(selection=(report["start_ms"], report["end_ms"]), since="1h",
               leaks=str(report["pid"]))
    assert "workloads/Swelling.keepBuffer" in page.frame_names()
    page.visit(selection=incident.spike, since="6h", unit="service1", process="java")
    assert page.value("unit") == "service1" and len(page.services()) == 1
