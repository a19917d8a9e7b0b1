"""The server when a client stalls or vanishes, and what it says when the daemon is unwell."""

import os
import resource
import signal
import socket

from harness import http
from harness.daemon import Daemon

WINDOW = ("--window", "250ms")


def test_stalled_and_vanished_clients_hold_up_nothing(burner, tmp_path):
    with Daemon(tmp_path, "-p", burner.pid, *WINDOW) as daemon, \
            http.begin(daemon.socket, "/stream") as stalled_stream:
        daemon.settle()
        # Many long stacks make an answer that no socket can buffer.
        for depth in range(1900, 1960):
            burner.begin("deep", 6, depth)
        burner.answer()
        daemon.wait_for_windows()
        whole = http.get(daemon.socket, "/profile?include=descend")
        with socket.socket(socket.AF_UNIX) as fresh:
            assert len(whole.body) > 2 * fresh.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)

        # More of them than queries may run at once.
        stalled = [http.begin(daemon.socket, "/profile?include=descend") for _ in range(6)]
        mute = http.connect(daemon.socket)
        mute.sendall(b"GET /prof")
        assert http.get(daemon.socket, "/profile?include=descend").body == whole.body

        stalled.pop().close()
        http.begin(daemon.socket, "/stream").close()
        for route in ("/profile", "/stream"):
            daemon.wait_for_log(rf"a client of {route} \(pid {os.getpid()}\) went away")
        daemon.wait_for_windows(1)
        assert stalled.pop().read() == whole.body

        result = daemon.stop(signal.SIGTERM)
        assert result.status == 0 and not daemon.socket.exists()
        assert result.stderr.count("a client of") == 2
        for client in (*stalled, stalled_stream, mute):
            client.close()


def test_health_names_a_store_that_takes_no_windows(burner, tmp_path):
    with Daemon(tmp_path, "-p", burner.pid, *WINDOW) as daemon:
        def health(status):
            answer = http.get(daemon.socket, "/health")
            return answer.json if answer.status == status else None

        limits = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        unwell = daemon.wait_for("a fault", lambda: health(503))
        assert not unwell["healthy"] and list(unwell["faults"]) == ["store"]
        values = http.metrics(daemon.socket)
        assert (values["healthy"], values['fault{part="store"}']) == (0, 1)

        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, limits)
        assert daemon.wait_for("its end", lambda: health(200))["faults"] == {}


def test_failing_push_is_shown_and_is_not_unhealthy(burner, tmp_path):
    # A port that is bound and does not listen refuses, and nothing else can take it.
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        config = f"[push]\nurl = http://127.0.0.1:{refusing.getsockname()[1]}\n"
        with Daemon(tmp_path, "-p", burner.pid, *WINDOW, config=config) as daemon:
            burner.run("spin", 100)
            daemon.wait_for("a fault",
                            lambda: http.get(daemon.socket, "/health").json["faults"].get("push"))
            assert http.get(daemon.socket, "/health").status == 200
            assert http.metrics(daemon.socket)["push_failures_total"] > 0
