"""Drives the daemon's timeline page, as a user would."""

from __future__ import annotations

import time
from typing import Any
from urllib.parse import parse_qsl, urlencode

from . import http
from .browser import Browser


class Timeline(Browser):
    """Each action returns once the page has all that it asked the daemon for."""

    def __init__(self, browser: Browser, address: str) -> None:
        super().__init__(browser.name, browser.session, browser.downloads)
        self.address = address
        self.is_daemon_hung = False

    def wait(self) -> None:
        """On a loaded machine, the page may take the daemon for hung for a while."""
        self.settle()
        self.wait_for("the daemon's answers", lambda: not self.evaluate(
            "document.querySelector('[aria-busy=true]') || "
            "!arguments[0] && /does not answer/.test(document.getElementById('faults').innerText)",
            self.is_daemon_hung))

    def follow(self, link: str) -> Timeline:
        """As in a new tab. A new fragment alone would not load the page afresh."""
        self.go(f"{self.address}?{time.monotonic_ns()}#{link.partition('#')[2]}")
        self.wait()
        return self

    def visit(self, view: tuple[int, int] | None = None, selection: tuple[int, int] | None = None,
              **fields: str) -> Timeline:
        """The ranges are in Unix milliseconds."""
        for names, ends in ((("since", "until"), view), (("from", "to"), selection)):
            fields.update(zip(names, map(http.iso, ends or ())))
        return self.follow(f"#{urlencode(fields)}")

    @property
    def place(self) -> dict[str, str]:
        """What the URL says."""
        return dict(parse_qsl(self.evaluate("location.hash.slice(1)")))

    def press(self, *keys: str, shift: bool = False, control: bool = False) -> None:
        super().press(*keys, shift=shift, control=control)
        self.wait()

    def click(self, selector: str, label: str = "") -> None:
        super().click(selector, label)
        self.wait()

    def reload(self) -> None:
        super().reload()
        self.wait()

    def back(self, steps: int = 1) -> None:
        super().back(steps)
        self.wait()

    def enter(self, field: str, text: str) -> None:
        self.evaluate("(field => (field.focus(), field.select()))"
                      "(document.getElementById(arguments[0]))", field)
        self.insert(text)
        self.press("Enter")
        self.evaluate("document.activeElement.blur()")

    def value(self, field: str) -> str:
        return str(self.evaluate("document.getElementById(arguments[0]).value", field))

    def compare(self, value: str) -> None:
        """The list that opens is the browser's own, and WebDriver can't reach it."""
        self.evaluate("(list => (list.value = arguments[0], list.dispatchEvent(new Event('change')"
                      ")))(document.getElementById('compare'))", value)
        self.wait()

    def await_text(self, selector: str, text: str) -> None:
        self.wait_for(f"{text!r} in {selector}", lambda: text in self.text(selector))

    def _box(self, selector: str) -> Any:
        return self.evaluate("document.querySelector(arguments[0]).getBoundingClientRect()",
                             selector)

    def boxes(self, selector: str) -> list[tuple[float, float]]:
        """The ends of each, as shares of the timeline."""
        plot = self._box("#plot")
        return [((box["left"] - plot["left"]) / plot["width"],
                 (box["right"] - plot["left"]) / plot["width"])
                for box in self.evaluate("[...document.querySelectorAll(arguments[0])]"
                                         ".map(node => node.getBoundingClientRect())", selector)]

    def drag(self, start: float, end: float, chart: str = "#plot") -> None:
        """From one share of the range to another."""
        box = self._box(chart)
        self.drag_between(*((box["left"] + share * box["width"], box["top"] + box["height"] / 2)
                            for share in (start, (start + end) / 2, end)))
        self.wait()

    def tooltip(self, share: float, chart: str = "#plot") -> str:
        self.hover(chart, share)
        return self.text("#tooltip")

    def services(self) -> dict[str, str]:
        """The list beside the timeline: each row's name, with its figures."""
        return dict(self.evaluate("[...document.querySelectorAll('#services button')].map(row => "
                                  "[row.children[1].textContent, [...row.children].slice(2)"
                                  ".map(cell => cell.textContent).join(' ')])"))

    def in_flames(self, expression: str) -> Any:
        assert self.evaluate("document.querySelector('iframe')?.checkVisibility()"), \
            self.text("#message")
        return self.evaluate(f"(document => {expression})(frames[0].document)")

    def frame_names(self) -> set[str]:
        """All that the flame graph has."""
        return set(self.in_flames("JSON.parse(document.getElementById('data').textContent).names"))

    def errors(self) -> list[str]:
        """The page asks again when the daemon is busy."""
        return [error for error in super().errors() if not error.endswith("a status of 503")]
