"""A stand-in for Grafana Pyroscope on loopback, which fails as a test tells it to."""

from __future__ import annotations

import json
import ssl
import subprocess
import threading
import traceback
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Callable, Optional

from .folded import Stack
from .pyroscope_rules import Pushed, decode

PUSH_PATH = "/push.v1.PusherService/Push"
CPU_SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"
CPU_TIME = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


TAKE = Answer(200, headers={"Content-Type": "application/proto"})
HANG = Answer(0)
HANG_UP = Answer(-1)


def error(status: int, code: str, message: str, headers: Optional[dict[str, str]] = None) -> Answer:
    return Answer(status, json.dumps({"code": code, "message": message}).encode(),
                  {"Content-Type": "application/json", **(headers or {})})


def make_certificate(folder: Path, name: str, valid_for: str = "IP:127.0.0.1") -> Path:
    """It signs itself, and its key is beside it."""
    path = folder / f"{name}.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "1", "-subj", f"/CN={name}",
                    "-addext", f"subjectAltName={valid_for}", "-out", str(path),
                    "-keyout", str(path.with_suffix(".key"))], check=True, capture_output=True)
    return path


class Pyroscope:
    """`decide` answers each valid request. A request that breaks a rule fails the test."""

    def __init__(self, certificate: Optional[Path] = None, prefix: str = "",
                 authorization: Optional[str] = None, tenant: Optional[str] = None) -> None:
        self.decide: Callable[[Pushed], Answer] = lambda pushed: TAKE
        self.taken: list[Pushed] = []
        self.requests = 0
        self._path = prefix + PUSH_PATH
        self._credentials = (authorization, tenant)
        self._violations: list[str] = []
        self._closing = threading.Event()
        mock = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                mock._serve(self)

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        scheme = "https" if certificate else "http"
        self.url = f"{scheme}://127.0.0.1:{self._server.server_port}{prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self) -> Pyroscope:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        assert not self._violations, self._violations[0]

    def stacks(self, profile_type: str = CPU_SAMPLES) -> Counter[Stack]:
        return sum((pushed.values[profile_type] for pushed in self.taken
                    if profile_type in pushed.values), Counter())

    def _judge(self, request: BaseHTTPRequestHandler, body: bytes) -> Answer:
        headers = request.headers
        assert request.path == self._path and headers["Content-Type"] == "application/proto"
        if (headers["Authorization"], headers["X-Scope-OrgID"]) != self._credentials:
            return error(401, "unauthenticated", f"who is {headers['Authorization']}?")
        [pushed] = decode(body)
        answer = self.decide(pushed)
        if answer is TAKE:
            # The windows of different events cover the same time.
            assert all(each.start_ms < pushed.start_ms for each in self.taken
                       if each.labels["__name__"] == pushed.labels["__name__"]), \
                "a profile came twice or out of order"
            self.taken.append(pushed)
        return answer

    def _serve(self, request: BaseHTTPRequestHandler) -> None:
        size = int(request.headers["Content-Length"])
        body = request.rfile.read(size)
        if len(body) < size:
            return  # the daemon was killed
        try:
            answer = self._judge(request, body)
        except Exception:
            self._violations.append(traceback.format_exc())
            answer = error(400, "invalid_argument", self._violations[-1])
        self.requests += 1
        if answer is HANG:
            self._closing.wait()
        if answer in (HANG, HANG_UP):
            request.close_connection = True
            return
        request.send_response(answer.status)
        for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(answer.body)
