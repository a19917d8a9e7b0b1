"""mixstack and its peers. Each starts on a running JVM, lets it work, and names the stacks."""

import json
import os
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Optional

from harness import mixstack
from harness.folded import Profile, Stack
from harness.jdk import Jdk
from harness.process import Argument

from .bpf_cost import map_bytes, program_seconds
from .choice import ASPROF
from .memory import resident_bytes
from .tool import Tool, run_tool

FRAME_POINTERS = ("-XX:+PreserveFramePointer",)
JFR_MAX_HZ = 1000
ENTRY = re.compile(r"start_thread|thread_native_entry|JavaMain|(workloads/\w+\.main|"
                   r"java/lang/Thread\.run)(_\[.\])?$")
GAP = re.compile(r"\[(broken:|truncated|lost|unknown|break_)|0x[0-9a-f]+$")


@dataclass
class Session:
    """One use of a profiler, and what it cost."""

    jdk: Jdk
    pid: int
    hz: int
    folder: Path
    work: Callable[[], object]
    began: float = field(default_factory=time.monotonic)

    start_seconds: float = 0
    bpf_seconds: Optional[float] = None
    cpu_seconds: float = 0
    memory_bytes: int = 0
    output_bytes: int = 0
    stacks: Profile = Profile({})

    def run_work(self) -> None:
        self.start_seconds = time.monotonic() - self.began
        self.work()

    def run_work_under_bpf(self, tool: Tool) -> None:
        """The tool is ended afterwards. Its maps count as its memory."""
        pid = tool.command_pid
        self.run_work()
        self.bpf_seconds, self.memory_bytes = program_seconds(pid), map_bytes(pid)
        tool.interrupt()

    def add_cost(self, tool: Tool) -> None:
        self.cpu_seconds += tool.cpu_seconds
        self.memory_bytes += tool.peak_bytes

    def run_work_with_agent(self, *start: Argument) -> None:
        """What the JVM grows by is the agent's memory."""
        before = resident_bytes([self.pid])
        self.call(*start)
        self.run_work()
        self.memory_bytes = resident_bytes([self.pid]) - before

    def call(self, *command: Argument) -> str:
        tool, output = run_tool(*command)
        self.cpu_seconds += tool.cpu_seconds
        return output

    def jcmd(self, *words: str) -> list[Argument]:
        return [self.jdk.home / "bin/jcmd", self.pid, *words]

    @property
    def whole_share(self) -> float:
        """One rule for all: a stack has its thread's entry, and no gap from there on."""
        def is_whole(stack: Stack) -> bool:
            root = next((at for at, frame in enumerate(stack) if ENTRY.search(frame)), None)
            return root is not None and not any(GAP.match(frame) for frame in stack[root:])

        return self.stacks.where(is_whole).total / self.stacks.total


def _profile_of(leaf_first: Iterable[tuple[list[str], int]]) -> Profile:
    values: Counter[Stack] = Counter()
    for frames, count in leaf_first:
        values[tuple(frame.strip() for frame in reversed(frames))] += count
    return Profile(values)


def _read_folded(session: Session, file: Path) -> None:
    session.output_bytes = file.stat().st_size
    session.stacks = _profile_of(
        (line.rpartition(" ")[0].split(";")[::-1], int(line.rpartition(" ")[2]))
        for line in file.read_text().splitlines())


def with_mixstack(session: Session, *command: str) -> None:
    output = session.folder / "mixstack.folded"
    command = command or ("record", "-i", f"{10**6 // session.hz}us")
    with Tool([mixstack.BINARY, *command, "-p", session.pid, "-f", output]) as tool:
        tool.wait_for("live probes", lambda: mixstack.LIVE_LINE.search(tool.stderr))
        session.run_work_under_bpf(tool)
    session.add_cost(tool)
    _read_folded(session, output)


def _write_perf_map(session: Session) -> Path:
    session.call(*session.jcmd("Compiler.perfmap"))
    return Path(f"/tmp/perf-{session.pid}.map")


def with_perf(session: Session) -> None:
    output, control = session.folder / "perf.data", session.folder / "control"
    os.mkfifo(control)
    with Tool(["perf", "record", "-g", "-e", "cpu-clock", "-F", session.hz, "-p", session.pid,
               "--no-buildid-cache", "-o", output, "-D", -1, f"--control=fifo:{control}"]) as tool:
        control.write_text("enable\n")
        tool.wait_for("events", lambda: "Events enabled" in tool.stderr or None)
        session.run_work()
        tool.interrupt()
    session.add_cost(tool)
    session.output_bytes = output.stat().st_size
    perf_map = _write_perf_map(session)
    text = session.call("perf", "script", "-i", output, "-F", "ip,sym", "--no-inline")
    perf_map.unlink()
    session.stacks = _profile_of((re.findall(r"^\s*\w+ (.*)", sample, re.MULTILINE), 1)
                                 for sample in text.strip().split("\n\n"))


def with_bpftrace(session: Session, probes: str = "") -> None:
    """`probes` must count stacks in @."""
    probes = probes or (f"profile:hz:{session.hz} /pid == {session.pid}/ "
                        "{ @[kstack, ustack] = count(); }")
    perf_map = _write_perf_map(session)
    probes += ' interval:ms:50 /!@live/ { @live = 1; printf("live\\n"); }'
    # Or else it reads every file's symbols again for each stack.
    with Tool(["env", "BPFTRACE_CACHE_USER_SYMBOLS=1", "bpftrace", "-B", "none", "-p", session.pid,
               "-e", probes]) as tool:
        tool.wait_for("live probes", lambda: "live\n" in tool.stdout or None)
        session.run_work_under_bpf(tool)
        text = tool.stdout
    session.add_cost(tool)
    perf_map.unlink()
    session.output_bytes = len(text)
    session.stacks = _profile_of(
        (re.findall(r"^    (.*)", frames, re.MULTILINE), int(count))
        for frames, count in re.findall(r"^@\[(.*?)\]: (\d+)$", text, re.MULTILINE | re.DOTALL))


def with_async_profiler(session: Session, *event: str) -> None:
    output = session.folder / "asprof.folded"
    event = event or ("-e", "cpu", "-i", f"{10**6 // session.hz}us")
    session.run_work_with_agent(ASPROF, "start", *event, session.pid)
    session.call(ASPROF, "stop", "-o", "collapsed", "-f", output, session.pid)
    _read_folded(session, output)


def with_jfr(session: Session) -> None:
    output, settings = session.folder / "samples.jfr", session.folder / "samples.jfc"
    settings.write_text('<configuration version="2.0">' + "".join(
        f'<event name="jdk.{name}Sample"><setting name="enabled">true</setting><setting '
        f'name="period">{1000 // min(session.hz, JFR_MAX_HZ)} ms</setting></event>'
        for name in ("Execution", "NativeMethod")) + "</configuration>")
    session.run_work_with_agent(*session.jcmd("JFR.start", "name=bench", f"settings={settings}"))
    session.call(*session.jcmd("JFR.stop", "name=bench", f"filename={output}"))
    session.output_bytes = output.stat().st_size
    # Only each stack's leaf is printed, since JFR says itself whether it has cut one.
    _, text = run_tool(session.jdk.home / "bin/jfr", "print", "--json", "--stack-depth", 1,
                       "--events", "jdk.ExecutionSample", output)
    session.stacks = _profile_of(
        (["[truncated]" if event["values"]["stackTrace"]["truncated"] else "JavaMain"], 1)
        for event in json.loads(text)["recording"]["events"])


@dataclass(frozen=True)
class Profiler:
    use: Callable[[Session], None]
    jvm_flags: tuple[str, ...] = ()


PROFILERS = {
    "none": Profiler(Session.run_work),
    "mixstack": Profiler(with_mixstack),
    "perf": Profiler(with_perf, FRAME_POINTERS),
    "bpftrace": Profiler(with_bpftrace, FRAME_POINTERS),
    "jfr": Profiler(with_jfr),
    **({"async-profiler": Profiler(with_async_profiler)} if ASPROF else {}),
}
