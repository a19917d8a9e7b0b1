"""each tracer of native memory, on a JVM that makes a zlib stream for every short message"""

import tempfile
import time
from pathlib import Path
from typing import Iterator

from harness.jdk import chosen_jdks

from .. import choice
from ..choice import ASPROF
from ..comparison import COMMON_FLAGS, Turn, interleave, table, take_turn
from ..profilers import FRAME_POINTERS, Profiler, Session, with_bpftrace, with_mixstack
from ..programs import Setting, run_speed, start_app
from ..tool import run_tool

SECONDS = 3
WARM_UP_SECONDS = 2
# A ledger of blocks with their stacks, as bcc's memleak keeps.
BPFTRACE_PROBES = """
uretprobe:libc:malloc { @live_blocks[retval] = ustack; @[ustack] = count(); }
uprobe:libc:free { delete(@live_blocks[arg0]); }
"""


def _with_async_profiler(session: Session) -> None:
    """It can match frees to blocks only in a recording, which its converter has yet to read."""
    output = session.folder / "asprof.jfr"
    session.run_work_with_agent(ASPROF, "start", "--nativemem", "512k", "-f", output, session.pid)
    session.call(ASPROF, "stop", session.pid)
    session.output_bytes = output.stat().st_size


# It has to start the JVM, so it takes its turn in another way.
HEAPTRACK = Profiler(lambda session: None)
TRACERS = {
    "none": Profiler(Session.run_work),
    "mixstack": Profiler(lambda session: with_mixstack(session, "leaks")),
    "mixstack-no-budget": Profiler(
        lambda session: with_mixstack(session, "leaks", "--budget", "off")),
    "bpftrace": Profiler(lambda session: with_bpftrace(session, BPFTRACE_PROBES), FRAME_POINTERS),
    "heaptrack": HEAPTRACK,
    **({"async-profiler": Profiler(_with_async_profiler)} if ASPROF else {}),
}


def _heaptrack_turn(setting: Setting, speed_alone: float) -> Turn:
    """Its helpers run beside the JVM and are not counted. Its report is."""
    session = Session(setting.jdk, 0, 0, setting.folder, time.monotonic)
    with start_app(setting, "Packing", [],
                   launcher=("heaptrack", "-o", setting.folder / "heap")) as jvm:
        run_speed(jvm, WARM_UP_SECONDS)
        speed = run_speed(jvm, SECONDS)
        jvm.end_input()
        jvm.wait()
    [output] = setting.folder.glob("heap.*")
    session.add_cost(run_tool("heaptrack_print", "--print-leaks=1", output)[0])
    session.output_bytes = output.stat().st_size
    return Turn(session, SECONDS, 100 * (speed_alone / speed - 1))


def _take(tracer: Profiler) -> Turn:
    """Each turn has a fresh JVM, since an agent's hooks would stay in it."""
    with tempfile.TemporaryDirectory() as folder:
        setting = Setting(chosen_jdks()[0], (*COMMON_FLAGS, *tracer.jvm_flags), 0, Path(folder))
        with start_app(setting, "Packing", []) as jvm:
            run_speed(jvm, WARM_UP_SECONDS)
            if tracer is HEAPTRACK:
                return _heaptrack_turn(setting, run_speed(jvm, SECONDS / 3))
            return take_turn(tracer, setting.jdk, jvm, run_speed, 0, SECONDS)


def run() -> Iterator[str]:
    yield from table("zlib streams", interleave(choice.chosen("BENCH_PROFILERS", TRACERS),
                                                choice.rounds(5), _take))
