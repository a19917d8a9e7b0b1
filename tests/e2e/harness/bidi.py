"""Starts a headless Chromium or Firefox, and speaks WebDriver BiDi to it."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

import websocket  # type: ignore[import]

from .process import PATIENCE

# Neither browser can look up a name, so all that they can reach is files and the tests' daemons.
CHROMIUM_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--disable-smooth-scrolling", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "general.smoothScroll": False,
    # Past this many, Firefox refuses changes of the URL, and tests are quicker than people.
    "dom.navigation.navigationRateLimit.count": 0,
}
CURE = ("On Debian, install chromium, chromium-driver and firefox-esr. Ubuntu has them only as "
        "snaps, which can't read the tests' files: install them some other way, and run "
        "`make test CHROMIUM=PATH CHROMEDRIVER=PATH FIREFOX=PATH`.")


class BidiError(Exception):
    pass


class Session:
    """Events collect in `events` while commands wait for their answers."""

    def __init__(self, socket: Any) -> None:
        self.socket = socket
        self.events: list[Any] = []
        self.last_id = 0

    def call(self, method: str, /, **parameters: object) -> Any:
        self.last_id += 1
        self.socket.send(json.dumps({"id": self.last_id, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv())).get("id") != self.last_id:
            if message["type"] == "event":
                self.events.append(message)
        if message["type"] == "error":
            raise BidiError(f"{method}: {message['error']}: {message['message']}")
        return message["result"]

    def take_events(self, method: str) -> list[Any]:
        taken = [event["params"] for event in self.events if event["method"] == method]
        self.events = [event for event in self.events if event["method"] != method]
        return taken


def _find(variable: str, *names: str) -> str:
    for name in (os.environ[variable],) if os.environ.get(variable) else names:
        path = shutil.which(name)
        # Ubuntu's stub fails until the snap is installed, which then says so in its version.
        if path and not path.startswith("/snap/"):
            version = subprocess.run([path, "--version"], capture_output=True, text=True)
            if version.returncode == 0 and "snap" not in version.stdout:
                return path
    raise RuntimeError(f"there is no {os.environ.get(variable) or names[0]} that works. {CURE}")


@contextmanager
def _serve(command: list[str], home: Path, says_port: str, **capabilities: object
           ) -> Iterator[Session]:
    log = home / "log"
    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output,
                                  env={**os.environ, "HOME": str(home), "TMPDIR": str(home)})
    try:
        deadline = time.monotonic() + PATIENCE
        while not (port := re.search(says_port, log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        with closing(websocket.create_connection(
                f"ws://127.0.0.1:{port[1]}/session", timeout=PATIENCE, suppress_origin=True,
                http_no_proxy=["127.0.0.1"], skip_utf8_validation=True)) as socket:
            session = Session(socket)
            session.call("session.new", capabilities={"alwaysMatch": capabilities})
            try:
                yield session
            finally:
                # Chromium would outlive its driver. The socket may close before the answer.
                with suppress(OSError, ValueError, websocket.WebSocketException):
                    session.call("browser.close")
    finally:
        server.kill()
        server.wait()


@contextmanager
def start_chromium(home: Path) -> Iterator[Session]:
    # Chromium's sandbox refuses to start as root.
    flags = CHROMIUM_FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ())
    binary = _find("CHROMIUM", "chromium", "chromium-browser", "google-chrome")
    with _serve([_find("CHROMEDRIVER", "chromedriver"), "--port=0"], home,
                r"successfully on port (\d+)",
                **{"goog:chromeOptions": {"binary": binary, "args": flags}}) as session:
        yield session


@contextmanager
def start_firefox(home: Path) -> Iterator[Session]:
    (home / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n'
                                          for name, value in FIREFOX_PREFERENCES.items()))
    with _serve([_find("FIREFOX", "firefox-esr", "firefox"), "--headless", "--no-remote",
                 "--profile", str(home), "--remote-debugging-port=0",
                 "--remote-allow-system-access", "about:blank"], home,
                r"listening on ws://127.0.0.1:(\d+)") as session:
        yield session
