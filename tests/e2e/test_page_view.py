"""The flame graph's view: how the URL keeps it, what must not lose it, and what can be copied."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import mixstack
from harness.flame_page import FOLDED, calls_of, labels_of, make_page, table_of, view_of

pytestmark = pytest.mark.untimed

DEEP = "".join(f"{';'.join(f'{side}{level}' for level in range(150))} {weight}\n"
               for side, weight in (("a", 1), ("b", 2)))
# The two stacks through `eval` and `call` have it twice.
RECURSIVE = """\
main;load;eval;lex 8
main;run;eval 1
main;run;eval;call;eval;add 16
main;run;eval;call;eval;lex 4
main;run;idle 100
main;test;eval;add 2
"""
FRAMING = """<input autofocus><script>
const posted = [];
addEventListener("message", event => posted.push(event.data));
</script><iframe src="0.html#theme=dark&zoom=main;write" style="position: fixed; inset: 0;
    width: 100%; height: 100%; border: 0"></iframe>"""


@pytest.fixture
def page(browser, tmp_path):
    return browser.open(make_page(tmp_path, FOLDED))


@pytest.fixture
def framing_url(tmp_path):
    make_page(tmp_path, FOLDED)
    (tmp_path / "index.html").write_text(FRAMING)
    with ThreadingHTTPServer(("127.0.0.1", 0),
                             partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def all_shown(page):
    marks = "[aria-pressed=true], [aria-sort$=ending]"
    return (labels_of(page), page.texts(f"#status, #matched, aside, {marks}"),
            page.evaluate("[byId('search').value, document.documentElement.className]"))


def scroll_by(page, rows):
    before = view_of(page)
    page.evaluate("byId('viewport').scrollBy(0, -18 * arguments[0])", rows)
    page.wait_for("the row in the URL", lambda: view_of(page) != before)


def test_back_reload_and_a_link_keep_the_view(page):
    views = [all_shown(page)]
    for step in (lambda: page.click_at(0.9, 2), lambda: page.search("memcpy"),
                 lambda: page.click("#reversed"), lambda: page.click("th button", "Frame"),
                 lambda: page.press("t"), lambda: page.press("i"), lambda: page.press("d")):
        step()
        views.append(all_shown(page))
        assert views[-1] != views[-2]
    link = page.url
    page.reload()
    assert all_shown(page) == views[-1]
    for view in views[-2::-1]:
        page.back()
        assert all_shown(page) == view
    page.go("about:blank")
    page.go(link)
    assert all_shown(page) == views[-1]


def test_typing_a_search_is_one_step_back(page):
    page.press("/", *"memcpy")
    page.wait_for("the search in the URL", lambda: view_of(page) == {"search": "memcpy"})
    page.back()
    assert view_of(page) == {} and page.text("#matched") == ""


def test_zoom_that_is_not_there_stops_at_its_deepest_caller(browser, tmp_path):
    browser.open(make_page(tmp_path, FOLDED), "zoom=main;write;fsync;sync")
    assert browser.text("#status") == "The zoom stops short: fsync is not here. write: 60.00%, 600"
    assert view_of(browser) == {"zoom": "main;write;fsync;sync"}


def test_framed_page_leaves_history_and_focus_to_its_parent(browser, framing_url):
    def status():
        return browser.evaluate("frames[0].document.getElementById('status').innerText")

    browser.go(framing_url)
    browser.settle()
    assert status() == "write: 60.00%, 600"
    assert browser.evaluate("[document.activeElement, frames[0].document.documentElement.className]"
                            ) == ["INPUT", "dark"]
    browser.evaluate("history.pushState(null, '', '#framing')")
    browser.evaluate("frames[0].document.getElementById('viewport').focus()")
    browser.press("Backspace", "/", "m", "e")
    browser.wait_for("three views", lambda: browser.evaluate("posted.length") == 3)
    assert browser.evaluate("posted") == [
        {"mixstackView": f"{search}zoom=main&theme=dark", "isStep": is_step}
        for search, is_step in (("", True), ("search=m&", True), ("search=me&", False))]

    browser.evaluate("frames[0].location.replace('0.html#zoom=main;parse')")
    browser.wait_for("the parent's view", lambda: status() == "parse: 30.00%, 300")
    browser.press("Escape", "s", "y")
    assert browser.download().read_text().count("\n") == 5
    assert browser.clipboard() == "parse"
    browser.back()
    assert browser.url == framing_url


def test_reversing_twice_keeps_both_places(browser, tmp_path):
    page = browser.open(make_page(tmp_path, DEEP), f"zoom={';'.join(f'b{i}' for i in range(90))}")
    scroll_by(page, 20)
    plain = all_shown(page)
    page.press("r")
    assert labels_of(page)[:4] == ["all", "b89", "b88", "b87"]
    page.click_at(0.5, 5)
    scroll_by(page, 30)
    reversed_ = all_shown(page)
    for view in (plain, reversed_, plain):
        page.press("r")
        assert all_shown(page) == view
    page.press("r", "Escape")
    assert labels_of(page)[:3] == ["all", "b149", "a149"]
    page.press("r", "r")
    assert labels_of(page)[:3] == ["all", "b149", "a149"]


def test_click_in_the_table_keeps_the_zoom_the_search_and_the_scrolling(browser, tmp_path):
    page = browser.open(make_page(tmp_path, DEEP), "zoom=b0&search=b")
    scroll_by(page, 50)
    page.evaluate("byId('table-rows').children[40].scrollIntoView()")
    top = "byId('table-rows').getBoundingClientRect().top"
    before = labels_of(page), table_of(page), page.text("#matched"), page.evaluate(top)
    page.click("#table-rows tr:nth-child(44) button")
    assert page.text("#frame-name") == before[1][43][0]
    assert (labels_of(page), table_of(page), page.text("#matched"), page.evaluate(top)) == before


def test_double_click_is_one_click(browser, tmp_path):
    page = browser.open(make_page(tmp_path, DEEP), "table=0")
    # The zoom scrolls the top row down, which brings another frame under the mouse.
    top = page.evaluate("Math.floor(byId('graph').clientHeight / 18) - 1")
    page.click_at(0.5, top, times=2)
    assert page.text("#status strong") == f"b{top - 1}" != page.name_at(0.5, top)
    page.click("#reset")
    page.press("t")
    page.double_click("#table-rows button", "b149")
    assert page.text("#frame-name") == "b149"


def test_arrow_after_scrolling_stays_in_sight(browser, tmp_path):
    page = browser.open(make_page(tmp_path, DEEP))
    for rows, name in ((60, "b59"), (30, "b89")):
        scroll_by(page, rows)
        before = labels_of(page)
        page.press("ArrowUp")
        assert (labels_of(page), page.text("#status strong")) == (before, name)
    page.press("ArrowUp", "ArrowLeft")
    page.reload()
    assert labels_of(page) == before


def test_chosen_frame_has_its_callers_and_callees_by_total(browser, tmp_path):
    page = browser.open(make_page(tmp_path, RECURSIVE))
    page.click_at(0.03, 3)
    assert page.texts("#frame-name, #frame-total, #frame-self") == [
        "eval", "Total: 23.66%, 31", "Self: 0.76%, 1"]
    assert calls_of(page, "callers") == [("run", 21), ("call", 20), ("load", 8), ("test", 2)]
    assert calls_of(page, "callees") == [("call", 20), ("add", 18), ("lex", 12)]

    page.click("#merge-callees")
    assert [page.tooltip_at(x, 2)[:2] for x in (0.03, 0.5, 0.9)] == [
        ["add", "Total: 1.53%, 2"], ["call", "Total: 15.27%, 20"], ["lex", "Total: 6.11%, 8"]]
    page.press("r")
    assert page.tooltip_at(0.5, 1)[:2] == ["eval", "Total: 23.66%, 31"]
    assert page.tooltip_at(0.5, 2)[:2] == ["call", "Total of eval by this way: 15.27%, 20"]
    assert [page.name_at(x, 2) for x in (0.8, 0.93, 0.99)] == ["load", "test", "run"]
    page.click("#callees button", "lex")
    assert labels_of(page)[:3] == ["all", "lex", "eval"]
    page.press("r", "Escape")
    assert page.text("#status") == "eval: 6.11%, 8"


def test_frame_and_stack_can_be_copied(page):
    page.click_at(0.05, 2)
    page.click("#copy-name")
    assert page.text("#notice") == "Copied the name"
    assert page.clipboard() == "app/Cache$Entry.get"
    page.click("#table-rows button", "memcpy")
    page.click("#copy-stack")
    assert page.clipboard() == "memcpy\nparse\nparse\nmain"
    page.press("Escape", "ArrowDown", "y")
    assert page.clipboard() == "main"


@pytest.mark.parametrize("sides", [("#a;b 2 7\n#c; 1\nd 3\n",), ("a 1\nb 1\nc 1\n", "a 5\nd 5\n")],
                         ids=["profile", "diff"])
def test_saved_stacks_are_those_of_the_folded_format(browser, tmp_path, sides):
    browser.open(make_page(tmp_path, *sides)).click("#save")
    assert browser.download().read_text() == mixstack.run(
        "diff" if len(sides) == 2 else "convert", *sorted(tmp_path.glob("*.folded")),
        "-o", "folded").stdout != ""
