"""Asks a daemon one question after another, in each way that a user can."""

from itertools import cycle

from harness import http
from harness.daemon import Daemon

FORMATS = ("folded", "text", "html", "svg", "pprof", "speedscope", "json")
# The ranges are of one length, since a longer one rightly takes more memory.
TARGETS = (
    *(f"/profile?since=1m&format={name}" for name in FORMATS),
    "/profile?since=1m&name=Unloading&lines&annotate&exclude=copy",
    "/profile?since=30s&compare_since=1m&format=html",
    "/timeline?since=1m", "/jvms?since=1m", "/metrics", "/health", "/",
)


class Queries:
    """The store must hold a window by the first."""

    def __init__(self, daemon: Daemon) -> None:
        self.count = 0
        self._daemon = daemon
        self._formats = cycle(FORMATS)
        self._targets = cycle(TARGETS)

    def by_command(self) -> None:
        result = self._daemon.query("--since", "1m", "-o", next(self._formats),
                                    "-f", self._daemon.store.with_name("answer"))
        assert result.status == 0, result.stderr
        self.count += 1

    def by_http(self) -> None:
        target = next(self._targets)
        answer = http.get(self._daemon.socket, target)
        # In the first minute, a comparison has no earlier window.
        assert answer.status == 200 or (answer.status == 404 and "compare" in target
                                        and self._daemon.last_window() < 60), answer.text
        self.count += 1

    def by_stream(self) -> None:
        """Hangs up in the middle of the stream, as its clients do."""
        with http.begin(self._daemon.socket, "/stream") as stream:
            http.next_window(stream)
        self.count += 1
