"""Where the daemon listens, whom it answers, and how a reload changes both."""

import base64
import grp
import pwd
import socket
import stat
import subprocess
import sys
import tempfile
from http.client import IncompleteRead
from pathlib import Path

import pytest

from harness import http, mixstack
from harness.daemon import Daemon
from harness.workload import start_native

pytestmark = pytest.mark.untimed

TOKEN = "correct-horse"
USER, GROUP, OTHER_GROUP = 61001, "daemon", "bin"
ROUTES = ("/", "/profile", "/stream", "/timeline", "/jvms", "/metrics", "/health")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def can_open(path, group):
    code = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    done = subprocess.run([sys.executable, "-Ic", code, path], user=USER, group=group,
                          extra_groups=[], cwd="/", capture_output=True, text=True)
    assert done.returncode == 0 or "Permission denied" in done.stderr, done.stderr
    return done.returncode == 0


ASK = """
import socket, sys
address, port, *routes = sys.argv[1:]
for route in routes:
    with socket.create_connection((address, port)) as client:
        client.sendall(f"GET {route} HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n".encode())
        answer = client.makefile(errors="replace")
        status = answer.readline().split()[1]
        print(status, answer.readlines()[-1].strip() if status == "403" else "")
"""


def ask_as(user, address, port, *routes):
    """For each route, the status, and then the text of a refusal."""
    done = subprocess.run([sys.executable, "-Ic", ASK, address, str(port), *routes], user=user,
                          group=OTHER_GROUP, extra_groups=[], cwd="/", capture_output=True,
                          text=True)
    assert done.returncode == 0, done.stderr
    return [line.strip() for line in done.stdout.splitlines()]


def require_end(stream):
    with pytest.raises((IncompleteRead, ConnectionError)):
        stream.read()


@pytest.fixture(scope="module")
def target():
    with start_native("burner") as workload:
        yield workload


@pytest.fixture(scope="module")
def folder():
    """Unlike pytest's own, other users can enter it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def daemon(target, folder):
    """Its socket is named in the file, so that a reload can move it."""
    with Daemon(folder, "-p", target.pid, "--window", "250ms",
                config=f"[http]\nsocket = {folder}/socket\n") as daemon:
        yield daemon


def configure(daemon, **keys):
    keys.setdefault("socket", daemon.socket)
    lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
    return daemon.reload(f"[http]\n{lines}")


def test_no_port_is_opened_unless_asked_for(daemon):
    configure(daemon)
    held = {path.readlink().name for path in Path(f"/proc/{daemon.pid}/fd").iterdir()
            if path.is_socket()}
    for table in Path("/proc/net").glob("tcp*"):
        assert not held & {f"socket:[{line.split()[9]}]" for line in table.read_text().splitlines()}


def test_socket_admits_one_group(daemon, folder):
    path = folder / "new/folder/socket"
    assert "reloaded" in configure(daemon, socket=path, group=GROUP)
    assert stat.filemode(path.stat().st_mode) == "srw-rw----" and not daemon.socket.exists()
    assert can_open(path, GROUP) and not can_open(path, OTHER_GROUP)

    with http.begin(path, "/stream") as stream:
        configure(daemon, socket=path, group=OTHER_GROUP)
        require_end(stream)
    assert can_open(path, OTHER_GROUP) and not can_open(path, GROUP)

    configure(daemon, socket="off")
    assert not path.exists()


def test_stale_socket_is_taken_over(daemon, folder):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(folder / "stale"))
    configure(daemon, socket=folder / "stale")
    assert http.get(folder / "stale", "/metrics").status == 200


@pytest.mark.parametrize("name, words", [
    ("live", "another program listens there"), ("file", "not a socket"), ("link", "symbolic link"),
    ("x" * 110, "107 bytes"),
], ids=["live", "file", "link", "long"])
def test_what_is_in_the_way_is_left_alone(daemon, name, words):
    configure(daemon)
    with tempfile.TemporaryDirectory() as text, socket.socket(socket.AF_UNIX) as live:
        folder = Path(text)
        live.bind(str(folder / "live"))
        live.listen()
        (folder / "file").write_text("precious")
        (folder / "link").symlink_to("missing")
        before = {path: path.lstat()[:6] for path in folder.iterdir()}

        assert words in configure(daemon, socket=folder / name)
        assert {path: path.lstat()[:6] for path in folder.iterdir()} == before
    assert http.get(daemon.socket, "/metrics").status == 200


def test_daemon_does_not_start_on_another_s_socket(daemon, target, tmp_path):
    configure(daemon)
    (tmp_path / "empty.conf").touch()
    result = mixstack.run("daemon", "-p", target.pid, "--config", tmp_path / "empty.conf",
                          "--store", tmp_path / "store", "--socket", daemon.socket)
    assert result.status == 1 and "another program listens there" in result.stderr
    assert http.get(daemon.socket, "/metrics").status == 200


def test_without_a_token_only_loopback_names_are_answered(daemon):
    port = http.free_port()
    configure(daemon, listen=port)
    for status, hosts in (
        (200, ("localhost", f"LOCALHOST:{port}", "127.0.0.1:1", "127.8.0.1", f"[::1]:{port}")),
        (403, ("other.test", "localhost.other.test", "127.0.0.1.other.test", "[::2]", "[", "")),
    ):
        for host in hosts:
            assert http.get(port, "/metrics", headers={"Host": host}).status == status, host
    for use, status in (("document", 200), ("image", 403)):
        assert http.get(port, "/", headers={"Sec-Fetch-Site": "cross-site",
                                            "Sec-Fetch-Dest": use}).status == status
    with pytest.raises(ConnectionRefusedError):
        http.connect(("127.0.0.2", port))


@pytest.mark.parametrize("listen, address", [
    ("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("127.0.0.2", "127.0.0.2"),
    ("[::1]", "::1"),
])
def test_without_a_token_profiles_are_for_the_sockets_users(daemon, listen, address):
    port, private = http.free_port(), ("/", "/profile", "/stream", "/timeline", "/jvms")
    member = pwd.getpwnam(GROUP)
    assert member.pw_gid == grp.getgrnam(GROUP).gr_gid
    daemon.wait_for_windows(1)
    configure(daemon, listen=f"{listen}:{port}", group=GROUP)

    for user in (0, member.pw_uid):
        assert ask_as(user, address, port, *private) == ["200"] * 5
    for user, name in ((USER, USER), ("nobody", "nobody")):
        health, metrics, *refusals = ask_as(user, address, port, "/health", "/metrics", *private)
        assert health in ("200", "503") and metrics == "200" and len(refusals) == 5
        for refusal in refusals:
            assert refusal.startswith("403") and f"usermod -aG {GROUP} {name}`" in refusal
            assert "token_file" in refusal

    configure(daemon, listen=f"{listen}:{port}", socket="off")
    assert ask_as(member.pw_uid, address, port, "/profile")[0].startswith("403")


def test_token_guards_each_route_of_tcp(daemon):
    port = http.free_port()
    configure(daemon, listen=port, token=TOKEN)
    for route in ROUTES:
        answer = http.get(port, route)
        assert answer.status == 401 and answer.headers["WWW-Authenticate"].startswith("Basic ")
    for wrong in (bearer(""), bearer(TOKEN[:-1]), bearer(TOKEN + "x"), bearer("x" * 5000),
                  basic(TOKEN, ""), basic("me", TOKEN.upper()), {"Authorization": "Basic !"},
                  {"Authorization": TOKEN}):
        assert http.get(port, "/metrics", headers=wrong).status == 401, wrong
    for right in (bearer(TOKEN), basic("me", TOKEN), basic("", TOKEN),
                  {**bearer(TOKEN), "Host": "other.test"}):
        assert http.get(port, "/metrics", headers=right).status == 200, right
    assert http.get(daemon.socket, "/metrics").status == 200
    assert TOKEN not in daemon.stderr


def test_reload_ends_only_the_clients_of_what_changed(daemon, target):
    port = http.free_port()
    configure(daemon, listen=port, token=TOKEN)
    with http.begin(daemon.socket, "/stream") as local, \
            http.begin(port, "/stream", headers=bearer(TOKEN)) as remote:
        configure(daemon, listen=port, token="new-token")
        require_end(remote)
        assert http.get(port, "/metrics", headers=bearer(TOKEN)).status == 401
        assert http.get(port, "/metrics", headers=bearer("new-token")).status == 200

        configure(daemon, listen=f"127.0.0.2:{port}")
        assert http.get(("127.0.0.2", port), "/metrics").status == 200
        with pytest.raises(ConnectionRefusedError):
            http.connect(port)

        target.run("spin", 50)
        while not http.next_window(local).under("run_spin").total:
            pass


def test_failed_reload_changes_nothing(daemon, folder):
    port, unused = http.free_port(), http.free_port()
    configure(daemon, listen=port)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in configure(daemon, listen=taken.getsockname()[1], socket=folder / "no")
    assert "not a socket" in configure(daemon, listen=unused, socket=daemon.config)

    assert http.get(port, "/metrics").status == http.get(daemon.socket, "/metrics").status == 200
    assert not (folder / "no").exists()
    with pytest.raises(ConnectionRefusedError):
        http.connect(unused)
