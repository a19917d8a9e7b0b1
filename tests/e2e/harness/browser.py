"""Drives a page in Chromium or Firefox, as a user would."""

from __future__ import annotations

import base64
import json
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, TypeVar

from .bidi import Session, start_chromium, start_firefox
from .process import PATIENCE

T = TypeVar("T")

BROWSERS = {"chromium": start_chromium, "firefox": start_firefox}
ROW_PX = 18
# WebDriver's characters for the keys that have none.
KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008",
        "Control": "\ue009", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011",
        "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
DOWN, UP = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
# BiDi has no event for a load that a page's policy refuses.
LOG_REFUSALS = """() => addEventListener("securitypolicyviolation",
    event => console.error(`refused to load ${event.blockedURI}`))"""


def _move(point: Sequence[float]) -> dict[str, object]:
    return {"type": "pointerMove", "x": int(point[0]), "y": int(point[1])}


class Browser:
    """A place in the graph is a share of its width, and a row counted from the root's, 0."""

    def __init__(self, name: str, session: Session, downloads: Path) -> None:
        self.name, self.session, self.downloads = name, session, downloads
        self.tab = session.call("browsingContext.getTree")["contexts"][0]["context"]

    def _run(self, context: str, expression: str, arguments: Sequence[object] = ()) -> Any:
        answer = self.session.call(
            "script.evaluate", target={"context": context}, awaitPromise=True, expression=f"""
            (async function () {{
                return JSON.stringify(await ({expression}) ?? null,
                                      (key, it) => it instanceof Node ? it.nodeName : it);
            }})(...{json.dumps(arguments)})""")
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def evaluate(self, expression: str, *arguments: object) -> Any:
        """Values travel as JSON, in which an element is its tag."""
        return self._run(self.tab, expression, arguments)

    def in_firefox_window(self, expression: str, *arguments: object) -> None:
        """For what BiDi has no command for."""
        windows = self.session.call("browsingContext.getTree", **{"moz:scope": "chrome"})
        self._run(windows["contexts"][0]["context"], expression, arguments)

    def settle(self) -> None:
        """Waits until the page has been painted."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def wait_for(self, what: str, find: Callable[[], T]) -> T:
        """Polls `find` until it gives something true."""
        deadline = time.monotonic() + PATIENCE
        while not (found := find()):
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(0.01)
        return found

    def resize(self, width: int, height: int) -> None:
        self.session.call("browsingContext.setViewport", context=self.tab,
                          viewport={"width": width, "height": height})

    def prefer(self, scheme: str) -> None:
        if self.name == "chromium":
            self.session.call("emulation.setMediaFeaturesOverride", contexts=[self.tab],
                              features={"prefers-color-scheme": scheme})
        else:
            self.in_firefox_window("Services.prefs.setIntPref(...arguments)",
                                   "layout.css.prefers-color-scheme.content-override",
                                   int(scheme == "light"))
        self.wait_for(f"the {scheme} scheme", lambda: bool(self.evaluate(
            f"matchMedia('(prefers-color-scheme: {scheme})').matches")))

    def set_zone(self, zone: str | None) -> None:
        """None is the host's."""
        self.session.call("emulation.setTimezoneOverride", contexts=[self.tab], timezone=zone)

    def go(self, url: str) -> None:
        """As in the address bar, a new fragment alone does not load the page afresh."""
        self.session.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        # Firefox gives the focus to its address bar at some time after it has started.
        if self.name == "firefox" and not self.evaluate("document.hasFocus()"):
            self.in_firefox_window("gBrowser.selectedBrowser.focus()")
            self.wait_for("the focus", lambda: bool(self.evaluate("document.hasFocus()")))

    def open(self, page: Path, fragment: str = "") -> Browser:
        if self.url.startswith(page.as_uri()):
            self.go("about:blank")
        self.go(page.as_uri() + (fragment and f"#{fragment}"))
        self.settle()
        return self

    @property
    def url(self) -> str:
        return str(self.evaluate("location.href"))

    def reload(self) -> None:
        self.session.call("browsingContext.reload", context=self.tab, wait="complete")
        self.settle()

    def back(self, steps: int = 1) -> None:
        """To another fragment of the same page. Negative steps go forward."""
        self.evaluate("new Promise(done => { addEventListener('hashchange', () => done()); "
                      "history.go(-arguments[0]); })", steps)
        self.settle()

    def screenshot(self, file: Path) -> None:
        image = self.session.call("browsingContext.captureScreenshot", context=self.tab)
        file.write_bytes(base64.b64decode(image["data"]))

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown."""
        texts: list[str] = self.evaluate(
            "[...document.querySelectorAll(arguments[0])].filter(node => node.checkVisibility())"
            ".map(node => node.innerText)", selector)
        return texts

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def _act(self, kind: str, actions: Sequence[object]) -> None:
        self.session.call("input.performActions", context=self.tab,
                          actions=[{"type": kind, "id": kind, "actions": actions}])

    def press(self, *keys: str, shift: bool = False, control: bool = False) -> None:
        held = ["Shift"] * shift + ["Control"] * control
        strokes = [*(("keyDown", key) for key in held),
                   *((kind, key) for key in keys for kind in ("keyDown", "keyUp")),
                   *(("keyUp", key) for key in held)]
        self._act("key", [{"type": kind, "value": KEYS.get(key, key)} for kind, key in strokes])

    def insert(self, text: str) -> None:
        """Into the field that has the focus, all at once, as a paste does."""
        self.evaluate("document.execCommand('insertText', false, arguments[0])", text)

    def search(self, pattern: str) -> str:
        """Leaves the keyboard in the field, and returns what is said of the matches."""
        self.evaluate("document.activeElement.blur()")
        self.press("/")
        self.insert(pattern)
        return self.matched()

    def matched(self) -> str:
        """What is said of the matches, once the search is done."""
        self.wait_for("the search", lambda: not self.texts("#matched[aria-busy=true]"))
        return self.text("#matched")

    def clipboard(self) -> str:
        """Pastes it into a field of its own."""
        self.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
        Browser.press(self, "v", control=True)
        return str(self.evaluate("(field => (field.remove(), field.value))"
                                 "(document.body.lastChild)"))

    def download(self) -> Path:
        """Waits for the one that was begun last."""
        def find() -> list[Any]:
            self.settle()
            return self.session.take_events("browsingContext.downloadEnd")

        return Path(self.wait_for("a download", find)[-1]["filepath"])

    def _mouse(self, *actions: object) -> None:
        self._act("pointer", actions)

    def _point_to(self, x: float, y: float) -> None:
        # A move to where the mouse is already would be no event.
        self._mouse(_move((x, y - 1)), _move((x, y)))

    def click_point(self, point: Sequence[float], times: int = 1) -> None:
        # Otherwise it may count as the second click of an earlier one.
        self.session.call("input.releaseActions", context=self.tab)
        self._mouse(_move(point), DOWN, UP)
        # Drivers count clicks by the clock, so on a busy host they can't make a double click.
        for count in range(2, times + 1):
            self.evaluate("""((x, y, detail) => document.elementFromPoint(x, y).dispatchEvent(
                new MouseEvent('click', { clientX: x, clientY: y, detail, bubbles: true }))
            )(...arguments)""", *point, count)

    def drag_between(self, *points: Sequence[float]) -> None:
        self._point_to(*points[0])
        self._mouse(DOWN, *map(_move, points[1:]), UP)
        self.settle()

    def _point_in(self, selector: str, label: str, share: float) -> list[float]:
        point: list[float] = self.evaluate("""((selector, label, share) => {
            const box = [...document.querySelectorAll(selector)]
                .find(node => node.textContent.includes(label)).getBoundingClientRect();
            return [box.left + box.width * share, box.top + box.height / 2];
        })(...arguments)""", selector, label, share)
        return point

    def click(self, selector: str, label: str = "") -> None:
        self.click_point(self._point_in(selector, label, 0.5))

    def double_click(self, selector: str, label: str = "") -> None:
        self.click_point(self._point_in(selector, label, 0.5), 2)

    def hover(self, selector: str, share: float) -> None:
        self._point_to(*self._point_in(selector, "", share))

    def _point_at(self, share: float, row: int, from_top: bool) -> list[float]:
        box = self.evaluate("document.getElementById('graph').getBoundingClientRect().toJSON()")
        inset = (row + 0.5) * ROW_PX
        return [box["left"] + share * box["width"],
                box["top"] + inset if from_top else box["bottom"] - inset]

    def click_at(self, share: float, row: int, times: int = 1) -> None:
        self.click_point(self._point_at(share, row, False), times)

    def tooltip_at(self, share: float, row: int, from_top: bool = False) -> list[str]:
        self._point_to(*self._point_at(share, row, from_top))
        return self.texts("#tooltip > *")

    def name_at(self, share: float, row: int, from_top: bool = False) -> str:
        return next(iter(self.tooltip_at(share, row, from_top)), "")

    def colour_at(self, share: float, row: int) -> list[int]:
        """Red, green, blue and alpha, between the box's edge and its text."""
        colour: list[int] = self.evaluate("""((share, inset) => {
            const canvas = document.getElementById('graph');
            return [...canvas.getContext('2d')
                .getImageData(share * canvas.width, canvas.height - inset, 1, 1).data];
        })(...arguments)""", share, (row + 1) * ROW_PX - 1)
        return colour

    def errors(self) -> list[str]:
        """Exceptions, refused loads and HTTP errors since the last call."""
        self.evaluate("null")
        answers = (it["response"] for it in self.session.take_events("network.responseCompleted"))
        return [*(entry["text"] for entry in self.session.take_events("log.entryAdded")
                  if entry["level"] == "error"),
                *(f"{it['url']} had a status of {it['status']}" for it in answers
                  if it["status"] >= 400 and not it["url"].endswith("/favicon.ico"))]

    def requests(self) -> list[str]:
        """The addresses that were asked for since the last call. Firefox leaves out files."""
        self.evaluate("null")
        return [event["request"]["url"]
                for event in self.session.take_events("network.beforeRequestSent")]


@contextmanager
def start_browser(name: str = "chromium") -> Iterator[Browser]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, \
            BROWSERS[name](Path(home)) as session:
        downloads = Path(home, "downloads")
        downloads.mkdir()
        session.call("session.subscribe", events=[
            "log.entryAdded", "network.beforeRequestSent", "network.responseCompleted",
            "browsingContext.downloadEnd"])
        session.call("script.addPreloadScript", functionDeclaration=LOG_REFUSALS)
        session.call("browser.setDownloadBehavior",
                     downloadBehavior={"type": "allowed", "destinationFolder": str(downloads)})
        yield Browser(name, session, downloads)
