"""A daemon pushes to a mock of Pyroscope, which also fails a test for any repeated profile."""

import base64
import os
import shutil
import signal
import socket
from collections import Counter

import pytest

from harness import http
from harness.consumers import go_pprof_stacks
from harness.daemon import Daemon
from harness.folded import Profile
from harness.isolation import cgroup_tree, hierarchies, move
from harness.pyroscope import (CPU_SAMPLES, CPU_TIME, HANG, HANG_UP, PUSH_PATH, TAKE, Answer,
                               Pyroscope, error, make_certificate)
from harness.workload import start_native

SECRET = "0pen-sesame"
INTERVAL_NS = 2_000_000


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def settings(server, **keys):
    return "[capture]\nwindow = 200ms\n[push]\n" + "".join(
        f"{key} = {value}\n" for key, value in {"url": server.url, **keys}.items())


def metric(daemon, name):
    return http.metrics(daemon.socket)[name]


def has_fault(daemon):
    return metric(daemon, 'fault{part="push"}') == 1


def burn(daemon, *workloads, command=("spin", 300)):
    for workload in workloads:
        workload.begin(*command)
    for workload in workloads:
        workload.answer()
    daemon.wait_for_windows()


def position(store):
    """The last window that is done, the one that is partly sent, and its parts that are."""
    return [int(word) for word in (store / "push-position").read_text().split()]


def wait_until_sent(daemon):
    last = daemon.last_window()
    daemon.wait_for("the push", lambda: position(daemon.store)[0] >= last or None)


def assert_has_the_store(server, daemon):
    """The workloads are idle by now, so later windows add nothing."""
    wait_until_sent(daemon)
    assert sum(server.stacks().values()) == daemon.query().profile.total > 0


def test_pushed_stacks_are_those_of_the_store(tmp_path, burner, monkeypatch):
    with Pyroscope(prefix="/profiles") as server, Pyroscope() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        config = settings(server, url=f"{server.url}/", labels="zone=a 1, service_name=shop")
        with Daemon(tmp_path, "-p", burner.pid, config=config).settle() as daemon:
            burner.run("read", 100)
            burn(daemon, burner, command=("deep", 200, 1500))
            assert_has_the_store(server, daemon)
            stored = daemon.query().profile
            assert metric(daemon, "push_sent_windows_total") > 0 and not has_fault(daemon)

    expected = Counter()
    for stack, value in stored.values.items():
        kept = stack if len(stack) < 1000 else ("[truncated]", *stack[-998:])
        expected[stack if stack == ("[lost]",) else ("burner", *kept)] += value
    assert server.stacks() == expected
    assert max(map(len, expected)) == 1000 and Profile(expected).matching(r"_\[k\]$").total
    # The timer's period is a little off the interval, so that it can't lock onto periodic work.
    assert sum(server.stacks(CPU_TIME).values()) == pytest.approx(stored.total * INTERVAL_NS, 0.05)
    assert not proxy.requests

    first = server.taken[0]
    assert first.labels == {"__name__": "process_cpu", "__delta__": "false", "zone": "a 1",
                            "service_name": "shop", "hostname": socket.gethostname()}
    (tmp_path / "first.pb.gz").write_bytes(first.pprof)
    assert go_pprof_stacks(tmp_path / "first.pb.gz", "-sample_index=samples").total == sum(
        first.values[CPU_SAMPLES].values())


def test_tls_is_verified_before_a_token_is_sent(tmp_path, burner):
    certificate = make_certificate(tmp_path, "server")
    misnamed = make_certificate(tmp_path, "misnamed", "DNS:elsewhere.invalid")
    keys = {"token": SECRET, "tenant": "team-a"}
    with Pyroscope(certificate, authorization=f"Bearer {SECRET}", tenant="team-a") as server, \
            Pyroscope(misnamed) as impostor, \
            Daemon(tmp_path, "-p", burner.pid, "-v", config=settings(server, **keys)) as daemon:
        burn(daemon, burner)
        daemon.wait_for_log(r"push to https://.*certificate")
        ca_file = shutil.copy(misnamed, tmp_path / "trusted.pem")
        for target in (impostor, server):
            logged = len(daemon.stderr)
            daemon.reload(settings(target, ca_file=ca_file, **keys))
            daemon.wait_for_log(rf"(?s)pushing to.*push to {target.url}: [^\n]*certificate", logged)
        assert not server.requests and not impostor.requests

        certificate.replace(ca_file)
        assert_has_the_store(server, daemon)
        assert SECRET not in daemon.stderr


def test_a_wrong_password_loses_nothing(tmp_path, burner):
    encoded = base64.b64encode(f"me:{SECRET}".encode()).decode()
    wrong = base64.b64encode(f"me:{SECRET}2".encode()).decode()
    password_file = tmp_path / "password"
    password_file.write_text(f"{SECRET}2\n")
    with Pyroscope(authorization=f"Basic {encoded}") as server:
        config = settings(server, user="me", password_file=password_file)
        with Daemon(tmp_path, "-p", burner.pid, "-v", config=config) as daemon:
            burn(daemon, burner)
            daemon.wait_for_log("HTTP 401: check the user")
            password_file.write_text(f"{SECRET}\n")
            daemon.reload(config)
            assert_has_the_store(server, daemon)
            assert not any(secret in daemon.stderr for secret in (SECRET, encoded, wrong))


def test_a_kill_in_the_middle_of_a_window_repeats_nothing(tmp_path):
    def is_within_window():
        return position(tmp_path / "store")[2] > 0

    with cgroup_tree(hierarchies()[0]) as cgroup, start_native("burner") as one, \
            start_native("burner") as other, Pyroscope() as server:
        move(one.pid, cgroup / "one.service")
        move(other.pid, cgroup / "two.service")
        target = ("-p", f"{one.pid},{other.pid}")
        server.decide = lambda pushed: HANG_UP if is_within_window() else TAKE
        with Daemon(tmp_path, *target, config=settings(server)) as daemon:
            burn(daemon, one, other, command=("spin", 500))
            daemon.wait_for_log("windows wait in the store")
            assert has_fault(daemon) and metric(daemon, "push_waiting_windows") > 0
            assert daemon.stop(signal.SIGKILL).stderr.count("push to") == 1

        # A last request of the dead daemon may still be on its way to the first server.
        with Pyroscope() as mended, Daemon(tmp_path, *target, config=settings(mended)) as daemon:
            wait_until_sent(daemon)
            for name, workload in (("one", one), ("two", other)):
                assert daemon.query("-p", workload.pid).profile.total == sum(
                    sum(pushed.values[CPU_SAMPLES].values())
                    for pushed in server.taken + mended.taken
                    if pushed.labels["service_name"] == name) > 0


def test_only_a_refused_window_is_passed_over(tmp_path, burner):
    with Pyroscope() as server, Pyroscope() as elsewhere:
        answers = [error(429, "resource_exhausted", "slow down", {"Retry-After": "1"}),
                   Answer(307, bytes(1 << 17), {"Location": elsewhere.url + PUSH_PATH}),
                   error(400, "invalid_argument", "no\x1b[2J thanks")]
        failed = []

        def decide(pushed):
            if not answers:
                return TAKE
            failed.append(pushed)
            return answers.pop(0)

        server.decide = decide
        with Daemon(tmp_path, "-p", burner.pid, config=settings(server)) as daemon:
            burn(daemon, burner, command=("spin", 600))
            daemon.wait_for_log("has caught up; windows given up on: 1\n")
            wait_until_sent(daemon)
            refused = sum(failed[0].values[CPU_SAMPLES].values())
            assert sum(server.stacks().values()) + refused == daemon.query().profile.total
            assert failed == [failed[0]] * 3 and not elsewhere.requests
            assert "HTTP 400: no?[2J thanks" in daemon.stderr
            assert metric(daemon, "push_dropped_windows_total") == 1
            assert metric(daemon, "push_failures_total") == 3 and not has_fault(daemon)


def test_a_hanging_server_holds_up_neither_windows_nor_the_end(tmp_path, burner):
    with Pyroscope() as server:
        server.decide = lambda pushed: HANG
        with Daemon(tmp_path, "-p", burner.pid, config=settings(server)) as daemon:
            burn(daemon, burner)
            daemon.wait_for("a request", lambda: server.requests or None)
            daemon.wait_for_windows()
            result = daemon.stop(signal.SIGTERM)
            # Had it waited for the request to time out, it would have said so.
            assert result.status == 0 and "push to" not in result.stderr

        server.decide = lambda pushed: TAKE
        with Daemon(tmp_path, "-p", burner.pid, config=settings(server)) as daemon:
            assert_has_the_store(server, daemon)
