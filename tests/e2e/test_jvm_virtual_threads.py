"""A virtual thread's stack has the frames that are frozen in the heap, and then the carrier's."""

import pytest

from harness import mixstack
from harness.features import COLLECTORS, JAVA_21, LAYOUTS
from harness.folded import has_chain, has_in_order, is_whole
from harness.workload import compile_commands, start_java21

pytestmark = pytest.mark.needs(JAVA_21)

DESCEND = "workloads/Yielders.descend"
BOTTOM = "workloads/Yielders.atBottom"
CARRIER = ("java/util/concurrent/ForkJoinWorkerThread.run", "jdk/internal/vm/Continuation.run",
           "jdk/internal/vm/Continuation.enterSpecial", "java/lang/VirtualThread.run", DESCEND)


def is_complete(stack):
    return (is_whole(stack) and has_in_order(stack, CARRIER) and stack.count(DESCEND) == 40
            and has_chain(stack, (*[DESCEND] * 40, BOTTOM)) and stack.count(BOTTOM) == 1)


@pytest.mark.parametrize("feature", COLLECTORS + LAYOUTS, ids=str)
def test_thread_that_yields_40_frames_down_shows_them_all(jdk, java21_classes, feature):
    with start_java21(jdk, java21_classes, "Yielders", "-Xbatch", "-Xmx128m", *feature.flags,
                      *compile_commands(f"dontinline,{BOTTOM}")) as jvm:
        with mixstack.record(jvm, "-i", "500us") as capture:
            jvm.run("run", 700)
            profile = capture.stop().profile

    profile.matching(r"^workloads/Yielders\.(descend|atBottom|work)$").require(0.99, is_complete)
    # A stack that breaks while frames are frozen or thawed may have none of those methods.
    profile.require(0.99, is_whole)


def test_profile_of_waits_says_that_virtual_threads_are_missing(jdk, java21_classes):
    with start_java21(jdk, java21_classes, "Yielders") as jvm:
        jvm.run("run", 10)
        result = mixstack.run("record", "-e", "lock", "-d", "100ms", "-p", jvm.pid)
    assert result.status == 0 and "has virtual threads" in result.stderr
