"""Java programs as they are found in the field, each recorded at work for a given time."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

from harness import mixstack
from harness.features import GRAAL
from harness.folded import Profile
from harness.jdk import Jdk
from harness.process import Argument, Process
from harness.source_tree import write_source_tree
from harness.workload import (JARS, SOURCES, TOMCAT_JARS, Workload, compile_java21, start_java21,
                              start_mixed)

from .cpu_time import process_seconds

PERIOD_MS = 1
RECORD_FLAGS = ("-i", f"{PERIOD_MS}ms", "-v")
# About as many as javac compiles in that time.
CLASSES_PER_SECOND = 80
# Graal is written in Java, and first has to be compiled itself.
GRAAL_WARM_UP_MS = 15_000
VIRTUAL_THREADS = 100_000


@dataclass(frozen=True)
class Setting:
    jdk: Jdk
    jvm_flags: Sequence[str]
    seconds: float
    folder: Path

    def with_flags(self, *flags: str) -> Setting:
        return replace(self, jvm_flags=(*self.jvm_flags, *flags))


@dataclass(frozen=True)
class Recording:
    profile: Profile
    stderr: str
    cpu_seconds: float


def _record(jvm: Workload, work: Callable[[], object]) -> Recording:
    with mixstack.record(jvm, *RECORD_FLAGS) as capture:
        before = process_seconds(jvm.pid)
        work()
        used = process_seconds(jvm.pid) - before
        result = capture.stop()
    return Recording(result.profile, result.stderr, used)


def start_app(setting: Setting, name: str, jars: Sequence[Path], *arguments: Argument,
              generated: Sequence[Path] = (), launcher: Sequence[Argument] = ()) -> Workload:
    class_path = ":".join(map(str, (setting.folder, *jars)))
    setting.jdk.compile(setting.folder, "-cp", class_path, SOURCES / "java/Commands.java",
                        SOURCES / f"java-apps/{name}.java", *generated)
    return Workload([*launcher, setting.jdk.java, *setting.jvm_flags, "-cp", class_path,
                     f"workloads.{name}", *arguments])


def run_speed(jvm: Workload, seconds: float) -> float:
    """For programs that time themselves."""
    jvm.begin("run", round(1000 * seconds))
    return float(jvm.answer_after(seconds)["speed"])


def mixed(setting: Setting) -> Recording:
    with start_mixed(setting.jdk, *setting.jvm_flags, depth=1500, unpack=True) as jvm:
        return _record(jvm, lambda: jvm.run("run", round(1000 * setting.seconds)))


def _child_of(pid: int) -> Optional[int]:
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text(errors="replace"):
                return int(status.parent.name)
    return None


def _cpu_seconds_at_end(pid: int, seconds: float) -> float:
    """The last reading before the process exits, or the time is up."""
    deadline = time.monotonic() + seconds
    used = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):
        while time.monotonic() < deadline:
            time.sleep(0.01)
            used = process_seconds(pid)
    return used


def javac(setting: Setting) -> Recording:
    sources = write_source_tree(setting.folder / "src", round(CLASSES_PER_SECOND * setting.seconds))
    output = setting.folder / "javac.folded"
    # A killed JVM would leave its performance counters behind.
    flags = [f"-J{flag}" for flag in (*setting.jvm_flags, "-XX:+PerfDisableSharedMem")]
    with mixstack.Capture("record", *RECORD_FLAGS, "-f", output, "--",
                          setting.jdk.javac, *flags, "-d", setting.folder, *sources) as capture:
        child = capture.wait_for("javac", lambda: _child_of(capture.pid))
        used = _cpu_seconds_at_end(child, setting.seconds)
        result = capture.stop()
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
    assert result.status == 0, result.stderr
    return Recording(Profile.parse(output.read_text()), result.stderr, used)


def start_tomcat(setting: Setting) -> Workload:
    return start_app(setting, "WebShop", TOMCAT_JARS, str(setting.folder))


def wrk_command(jvm: Workload, seconds: float) -> list[str]:
    return ["wrk", "--threads=1", "--connections=8", f"-d{max(1, round(seconds))}s",
            f"http://127.0.0.1:{jvm.run('status')['port']}/shop?item=kettle"]


@contextmanager
def loaded_tomcat(setting: Setting) -> Iterator[Workload]:
    """Each request switches threads several times."""
    with start_tomcat(setting) as jvm, Process(wrk_command(jvm, 3600)):
        yield jvm


def tomcat_speed(jvm: Workload, seconds: float) -> float:
    report = subprocess.run(wrk_command(jvm, seconds), check=True, capture_output=True, text=True)
    return float(report.stdout.partition("Requests/sec:")[2].split()[0])


def start_warm_javac(setting: Setting) -> Workload:
    return start_app(setting, "Compiling", [], setting.folder,
                     *write_source_tree(setting.folder / "src", 5))


def start_h2(setting: Setting) -> Workload:
    return start_app(setting, "Orders", [JARS / "h2.jar"], f"jdbc:h2:{setting.folder}/orders")


def tomcat(setting: Setting) -> Recording:
    with start_tomcat(setting) as jvm:
        load = wrk_command(jvm, setting.seconds)
        recording = _record(jvm, lambda: subprocess.run(load, check=True, capture_output=True))
        assert int(jvm.run("status")["pages"]) > 0, f"no page was served by {jvm.describe()}"
    return recording


def _sql(setting: Setting, jar: str, url: str) -> Recording:
    with start_app(setting, "Orders", [JARS / jar], url) as jvm:
        return _record(jvm, lambda: jvm.run("run", round(1000 * setting.seconds)))


def h2(setting: Setting) -> Recording:
    return _sql(setting, "h2.jar", f"jdbc:h2:{setting.folder}/orders")


def graal(setting: Setting) -> Recording:
    with start_h2(setting.with_flags(*GRAAL.flags)) as jvm:
        jvm.run("run", GRAAL_WARM_UP_MS)
        return _record(jvm, lambda: jvm.run("run", round(1000 * setting.seconds)))


def virtual(setting: Setting) -> Recording:
    compile_java21(setting.jdk, setting.folder)
    with start_java21(setting.jdk, setting.folder, "Crowd", "-Xmx1g", *setting.jvm_flags) as jvm:
        return _record(jvm, lambda: jvm.run("run", VIRTUAL_THREADS, round(1000 * setting.seconds)))


def hsqldb(setting: Setting) -> Recording:
    """This version is too old to register its own driver."""
    return _sql(setting.with_flags("-Djdbc.drivers=org.hsqldb.jdbcDriver"), "hsqldb1.8.0.jar",
                f"jdbc:hsqldb:file:{setting.folder}/orders")
