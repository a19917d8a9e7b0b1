"""Drives the daemon's timeline page, as a user would."""

from __future__ import annotations

import time
from typing import Any
from urllib.parse import parse_qsl

from .browser import Browser
from .process import PATIENCE

AXIS_PX = (34, 8)  # to the left and the right of the plot


class Timeline(Browser):
    """Each action returns once the page has all that it asked the daemon for."""

    def wait(self) -> None:
        deadline = time.monotonic() + PATIENCE
        self.settle()
        while self.evaluate("document.querySelector('[aria-busy=true]')"):
            assert time.monotonic() < deadline, "the page is still busy"
        self.settle()

    def visit(self, url: str) -> None:
        # A new fragment alone would not load the page afresh.
        self.go(url.replace("#", f"?{time.monotonic_ns()}#"))
        self.wait()

    @property
    def place(self) -> dict[str, str]:
        """What the URL says."""
        return dict(parse_qsl(self.evaluate("location.hash.slice(1)")))

    def press(self, *keys: str, shift: bool = False, control: bool = False) -> None:
        super().press(*keys, shift=shift, control=control)
        self.wait()

    def press_with_shift(self, key: str) -> None:
        self.press(key, shift=True)

    def click(self, selector: str, label: str = "") -> None:
        super().click(selector, label)
        self.wait()

    def filter(self, name: str, text: str) -> None:
        self.evaluate("document.getElementById(arguments[0]).select()", name)
        self.insert(text)
        self.press("Enter")

    def boxes(self, selector: str) -> list[tuple[float, float]]:
        """The ends of each, as shares of the range."""
        left, width, _ = self._plot()
        return [((box["left"] - left) / width, (box["right"] - left) / width)
                for box in self.evaluate("[...document.querySelectorAll(arguments[0])]"
                                         ".map(node => node.getBoundingClientRect().toJSON())",
                                         selector)]

    def _plot(self) -> tuple[float, float, float]:
        box = self.evaluate("document.getElementById('plot').getBoundingClientRect().toJSON()")
        return box["left"] + AXIS_PX[0], box["width"] - sum(AXIS_PX), box["top"] + box["height"] / 2

    def drag(self, start: float, end: float) -> None:
        """From one share of the range to another."""
        left, width, y = self._plot()
        self.drag_between(*((left + share * width, y) for share in (start, (start + end) / 2, end)))
        self.wait()

    def in_flames(self, expression: str) -> Any:
        assert self.evaluate("document.getElementById('flames').checkVisibility()"), \
            self.text("#message")
        return self.evaluate(f"(document => {expression})(frames[0].document)")

    def frame_names(self) -> set[str]:
        """Those in the flame graph's table, which a wide window shows."""
        return set(self.in_flames("[...document.querySelectorAll('#table-rows td')]"
                                  ".map(cell => cell.textContent)"))
