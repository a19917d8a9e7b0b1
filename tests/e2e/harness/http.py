"""Asks a daemon over HTTP, through its Unix socket or a loopback port."""

from __future__ import annotations

import json
import socket
from dataclasses import dataclass
from datetime import datetime, timezone
from http.client import HTTPMessage, HTTPResponse
from pathlib import Path
from typing import Any, Mapping, Union

from .folded import Profile
from .process import PATIENCE

Place = Union[Path, int, tuple[str, int]]  # a socket's path, a port of 127.0.0.1, or both parts


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        assert self.headers["Content-Type"] == "application/json", self.text
        return json.loads(self.body)

    @property
    def profile(self) -> Profile:
        assert self.status == 200, self.text
        return Profile.parse(self.text)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def connect(place: Place) -> socket.socket:
    if not isinstance(place, Path):
        return socket.create_connection(("127.0.0.1", place) if isinstance(place, int) else place,
                                        PATIENCE)
    client = socket.socket(socket.AF_UNIX)
    try:
        client.connect(str(place))
    except OSError:
        client.close()
        raise
    client.settimeout(PATIENCE)
    return client


def begin(place: Place, target: str, method: str = "GET",
          headers: Mapping[str, str] = {}) -> HTTPResponse:
    """Reads the headers, and leaves the body to the caller, who closes it."""
    lines = "".join(f"{name}: {value}\r\n"
                    for name, value in {"Host": "localhost", **headers}.items())
    with connect(place) as client:
        client.sendall(f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode())
        response = HTTPResponse(client, method=method)
        response.begin()
        return response


def get(place: Place, target: str, method: str = "GET", headers: Mapping[str, str] = {}) -> Answer:
    with begin(place, target, method, headers) as response:
        return Answer(response.status, response.headers, response.read())


def next_window(stream: HTTPResponse) -> Profile:
    text = ""
    while (line := stream.readline()) != b"\n":
        assert line, "the stream has ended"
        text += line.decode()
    return Profile.parse(text)


def metrics(place: Place) -> dict[str, float]:
    """By name and labels, without the prefix that all have."""
    pairs = (line.removeprefix("mixstack_").rsplit(" ", 1)
             for line in get(place, "/metrics").text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def iso(unix_ms: int) -> str:
    time = datetime.fromtimestamp(unix_ms / 1000, timezone.utc)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
