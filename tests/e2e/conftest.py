import ctypes
import os
import random
from contextlib import ExitStack
from functools import cache

import pytest
from _pytest.runner import runtestprotocol

pytest.register_assert_rewrite("harness")

from harness import mixstack  # noqa: E402
from harness.browser import BROWSERS, start_browser  # noqa: E402
from harness.features import Feature  # noqa: E402
from harness.huge_method import compile_rules  # noqa: E402
from harness.jdk import chosen_jdks  # noqa: E402
from harness.steal import StallWatch, StealWatch, await_calm  # noqa: E402
from harness.workload import WORKLOADS, compile_java21, start_native  # noqa: E402

MAIN_JDK = 17
PR_SET_THP_DISABLE = 41


def pytest_sessionstart():
    for path in (mixstack.BINARY, WORKLOADS, *(jdk.java for jdk in chosen_jdks())):
        if not path.exists():
            raise pytest.UsageError(f"{path} is missing (run the tests with `make test`)")


def _parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def _can_exist(item):
    if item.get_closest_marker("in_vm") and "MIXSTACK_IN_VM" not in os.environ:
        return False
    parameters = _parameters(item)
    needs = (*parameters.values(), *(mark.args[0] for mark in item.iter_markers("needs")))
    return all(need.is_in(parameters["jdk"]) for need in needs if isinstance(need, Feature))


@pytest.hookimpl(tryfirst=True)  # so that -m sees the marks
def pytest_collection_modifyitems(items):
    """A JDK that lacks a feature leaves nothing untested, so that is no skip."""
    items[:] = filter(_can_exist, items)
    for item in items:
        jdk = _parameters(item).get("jdk")
        if jdk and jdk.version != MAIN_JDK:
            item.add_marker("other_jdk")


def pytest_runtest_protocol(item, nextitem):
    """A timed test that fails while the hypervisor holds the CPUs is void, and runs once more."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    is_emulated = "MIXSTACK_IN_VM" in os.environ
    watch = StallWatch() if is_emulated else StealWatch()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    why = watch.why_void()
    is_timed = is_emulated or not item.get_closest_marker("untimed")
    if why and is_timed and any(report.failed for report in reports):
        item.warn(pytest.PytestWarning(f"it failed, and ran again because {why}"))
        await_calm()
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI, a skip would hide that something is no longer tested."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"


@pytest.fixture(scope="session", autouse=True)
def privilege():
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs takes root")


@pytest.fixture(scope="session", params=chosen_jdks(), ids=lambda jdk: f"jdk{jdk.version}")
def jdk(request):
    return request.param


@pytest.fixture(scope="session")
def one_jdk():
    """For what does not depend on the version."""
    return chosen_jdks()[len(chosen_jdks()) // 2]


@pytest.fixture(scope="session")
def java21_classes(jdk, tmp_path_factory):
    classes = tmp_path_factory.mktemp("java21")
    compile_java21(jdk, classes)
    return classes


@pytest.fixture
def plain_host():
    """What the test starts has no transparent huge pages, and at most two CPUs.

    With the first, the kernel would make pages resident that nobody has touched. The second sets
    how many threads, stacks and arenas a JVM has."""
    def disable_huge_pages(is_disabled):
        arguments = map(ctypes.c_ulong, (is_disabled, 0, 0, 0))
        assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *arguments) == 0

    cpus = os.sched_getaffinity(0)
    disable_huge_pages(True)
    os.sched_setaffinity(0, random.sample(sorted(cpus), min(len(cpus), 2)))
    yield
    os.sched_setaffinity(0, cpus)
    disable_huge_pages(False)


@pytest.fixture(scope="session")
def rules(one_jdk, tmp_path_factory):
    return compile_rules(one_jdk, tmp_path_factory.mktemp("rules"))


@pytest.fixture
def burner():
    with start_native("burner") as workload:
        yield workload


@pytest.fixture
def allocator():
    with start_native("allocator") as workload:
        yield workload


@pytest.fixture(scope="session")
def browser_named():
    """Starts each when it is first asked for."""
    with ExitStack() as running:
        yield cache(lambda name: running.enter_context(start_browser(name)))


# With a wider scope, pytest would sort the tests by browser, and make each module's fixtures twice.
@pytest.fixture(params=BROWSERS)
def browser(request, browser_named):
    """A blank, light tab of 1500x800. An error that the test has not taken fails it."""
    browser = browser_named(request.param)
    browser.resize(1500, 800)
    browser.prefer("light")
    yield browser
    errors = browser.errors()
    browser.go("about:blank")
    browser.set_zone(None)
    browser.session.events.clear()
    assert errors == []
