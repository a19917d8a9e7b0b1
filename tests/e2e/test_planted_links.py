"""A symbolic link already sits where the daemon is about to write."""

import pytest

from harness import mixstack
from harness.daemon import Daemon
from harness.pyroscope import Pyroscope


@pytest.fixture(params=["to-a-file", "dangling"])
def plant(request, tmp_path):
    """Makes links in the store, and checks in the end that nothing went through them."""
    outside = tmp_path / "outside"
    outside.mkdir()
    (tmp_path / "store").mkdir()
    if request.param == "to-a-file":
        (outside / "precious").write_text("untouched")

    def state():
        return [(path, path.read_text(), path.stat().st_ctime_ns) for path in outside.iterdir()]

    before = state()
    yield lambda name: (tmp_path / "store" / name).symlink_to(outside / "precious")
    assert state() == before


def test_link_in_place_of_the_lock_is_refused(plant, burner, tmp_path):
    plant("lock")
    (tmp_path / "empty.conf").touch()
    result = mixstack.run("daemon", "-p", burner.pid, "--config", tmp_path / "empty.conf",
                          "--store", tmp_path / "store", "--socket", tmp_path / "socket")
    assert result.status == 1 and "symbolic link" in result.stderr


def test_links_in_place_of_temporary_files_and_the_position_are_replaced(plant, burner, tmp_path):
    for name in ("partial", "push-position", "push-position.new"):
        plant(name)
    with Pyroscope() as server:
        with Daemon(tmp_path, "-p", burner.pid, "--window", "100ms",
                    config=f"[push]\nurl = {server.url}\n") as daemon:
            daemon.wait_for("a push", lambda: burner.run("spin", 50) or server.taken or None)
            assert daemon.stop().status == 0
    assert daemon.query().profile.under("run_spin").total > 0
    assert not any(path.is_symlink() for path in daemon.store.iterdir())
