"""Code that comes and goes: libraries that are loaded, deleted or replaced, and new programs."""

import os
import shutil
import signal

import pytest

from harness import mixstack
from harness.folded import has_chain, is_whole
from harness.isolation import Container, with_tmp
from harness.native import (BURNER_SPIN, NATIVE, SERVING, as_offsets, record_commands,
                            record_from_launch, require_chain, tool, user_frames,
                            without_process_names)
from harness.workload import Workload

ALPHA = (*SERVING, "run_alpha", "plugin_run", "alpha_work")


@pytest.fixture
def folder(tmp_path):
    for name in ("libalpha.so", "libomega.so", "loader"):
        shutil.copy(NATIVE / name, tmp_path)
    shutil.copy(NATIVE / "burner-bfd", tmp_path / "next")
    return tmp_path


@pytest.fixture
def loader(folder):
    with Workload(["env", "-C", folder, "./loader"]) as workload:
        yield workload


def test_deleted_files_are_unwound_and_named(loader, folder):
    loader.run("load", 0)
    for name in ("libalpha.so", "loader"):
        (folder / name).unlink()
    require_chain(record_commands(loader, "alpha 200"), ALPHA)


def test_names_follow_the_mapped_file_and_not_its_replacement(loader, folder):
    loader.run("load", 0)
    os.replace(folder / "libomega.so", folder / "libalpha.so")
    with mixstack.record(loader) as capture:
        loader.run("alpha", 200)
        loader.run("load", 0)
        loader.run("omega", 200)
        profile = capture.stop().profile
    require_chain(profile.under("run_alpha"), ALPHA)
    require_chain(profile.under("run_omega"), (*SERVING, "run_omega", "plugin_run", "omega_work"))
    profile.require(0.99, is_whole)


def test_library_loaded_in_mid_capture(loader):
    require_chain(record_commands(loader, "load 0", "alpha 200"), ALPHA)


def test_library_deleted_as_soon_as_it_is_loaded(loader, folder):
    with mixstack.record(loader) as capture:
        loader.run("load", 0)
        (folder / "libalpha.so").unlink()
        loader.run("alpha", 200)
        require_chain(capture.stop().profile, ALPHA)


def test_container_is_named_from_its_own_library_and_not_the_hosts(folder):
    host = folder / "host"
    host.mkdir()
    shutil.copy(mixstack.BINARY, host / "mixstack")
    shutil.copy(NATIVE / "libomega.so", host / "libalpha.so")
    with Container(folder, "env", "-C", "/tmp", "./loader") as loader:
        loader.run("load", 0)
        with mixstack.Capture("record", "-p", loader.outer_pid, "-i", "1ms",
                              program=[*with_tmp(host), "/tmp/mixstack"]) as capture:
            loader.run("alpha", 200)
            require_chain(capture.stop().profile, ALPHA)


def replace_with(make):
    def replace(path):
        path.unlink()
        make(path)
    return replace


@pytest.mark.parametrize("spoil", [
    pytest.param(replace_with(os.mkfifo), id="fifo"),
    pytest.param(replace_with(os.mkdir), id="folder"),
    pytest.param(lambda path: os.truncate(path, 0), id="emptied"),
    pytest.param(lambda path: os.truncate(path, path.stat().st_size // 2), id="halved"),
    pytest.param(lambda path: shutil.copyfile(NATIVE / "libomega.so", path), id="rewritten"),
])
def test_library_that_is_spoiled_before_it_is_read_costs_only_its_own_names(loader, folder, burner,
                                                                            spoil):
    with mixstack.Capture("record", "-p", f"{loader.pid},{burner.pid}", "-i", "10ms") as capture:
        capture.settle().send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, capture.pid, os.WSTOPPED)
        loader.run("load", 0)
        loader.run("alpha", 100)
        # Once the library is unloaded, only its path leads to it.
        loader.run("load", 1)
        spoil(folder / "libalpha.so")
        capture.send_signal(signal.SIGCONT)
        burner.run("spin", 300)
        result = capture.stop()
    assert result.summary.losses == "none lost"
    assert result.profile.under("loader").total == pytest.approx(10, abs=5)
    assert "omega_work" not in result.profile.frames, result.profile
    assert result.profile.with_chain(*BURNER_SPIN[:-1]).total == pytest.approx(30, rel=0.3)


def test_stripped_static_function_is_not_named_for_an_exported_one(loader, folder):
    tool("strip", folder / "libalpha.so")
    work = as_offsets(NATIVE / "libalpha.so", "libalpha.so", ["alpha_work"])
    require_chain(record_commands(loader, "load 0", "alpha 200"), (*ALPHA[:-1], *work))


@pytest.mark.unsanitized
def test_look_alikes_in_turn_at_one_address_keep_their_own_names(loader):
    profile = record_commands(loader, "turns 20 40")
    for name, other in (("alpha", "omega"), ("omega", "alpha")):
        assert not profile.under(f"run_{name}", f"{other}_work").total
        assert profile.with_chain("run_turns", f"run_{name}", "plugin_run",
                                  f"{name}_work").total > 0.4 * profile.total, profile
    profile.require(0.99, is_whole)


def test_look_alike_is_whole_once_its_turn_is_known(loader):
    with mixstack.record(loader) as capture:
        for turn in range(10):
            loader.run("load", turn % 2)
            capture.settle()
            loader.run(("alpha", "omega")[turn % 2], 40)
        capture.stop().profile.require(0.99, is_whole)


def test_exec_in_mid_capture_brings_the_new_programs_names(loader):
    loader.run("load", 0)
    with mixstack.record(loader) as capture:
        loader.run("alpha", 200)
        loader.write_line("exec")
        loader.wait_for("the next program", lambda: loader.stdout.count("ready\n") == 2 or None)
        loader.run("spin", 200)
        profile = capture.stop().profile.where(user_frames)
    profile.require(0.99, is_whole)
    for chain in (ALPHA, BURNER_SPIN):
        assert profile.with_chain(*chain).total > 0.4 * profile.total, profile


@pytest.mark.parametrize("by_fork", [0, 1], ids=["spawn", "fork"])
def test_short_lived_children_get_whole_stacks(folder, by_fork):
    profile = record_from_launch("./loader", f"children 300 {by_fork}", cwd=folder)
    # In the midst of an exec or an exit, a process has no user stack.
    profile = without_process_names(profile).where(user_frames)
    profile.require(0.99, is_whole)
    profile.require(0.3, lambda stack: has_chain(stack, BURNER_SPIN))
