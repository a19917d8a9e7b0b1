"""mixstack's own cost for 20 s at 100 Hz on a busy JVM"""

import time
from typing import Iterator

from harness import mixstack
from harness.jdk import chosen_jdks
from harness.workload import start_mixed

from ..bpf_cost import map_bytes
from ..figure import MIB, Figure

SECONDS = 20


def run() -> Iterator[Figure]:
    with start_mixed(chosen_jdks()[0]) as jvm:
        jvm.begin("run", 10 * SECONDS * 1000)
        started = time.monotonic()
        with mixstack.Capture("record", "-p", jvm.pid, "-i", "10ms", "-d", SECONDS) as capture:
            live = time.monotonic()
            # Maps only grow during a capture, and are gone once it has ended.
            time.sleep(SECONDS - 1)
            bpf_bytes = map_bytes(capture.pid)
            result = capture.finish()
            ended = time.monotonic()

    profile, usage = result.profile, capture.usage
    assert usage
    yield Figure("CPU time", usage.ru_utime + usage.ru_stime, "s", aim_below=1)
    yield Figure("peak resident memory", usage.ru_maxrss * 1024 / MIB, "MiB", aim_below=64)
    yield Figure("BPF maps", bpf_bytes / MIB, "MiB")
    yield Figure("start-up", live - started, "s", aim_below=1)
    yield Figure("time beyond the capture", ended - started - SECONDS, "s")
    yield Figure("sampling rate", profile.total / SECONDS, "Hz")
    yield Figure("whole stacks", 100 * profile.whole_share, "%")
