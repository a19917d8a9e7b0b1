"""--pair: a library's own pool, or its handles."""

import pytest

from harness import mixstack
from harness.folded import is_whole
from harness.workload import start_native

POOL = ("--pair", "pool_get@2:pool_put@2")


def trace(flags, *commands):
    with start_native("pooler") as pooler:
        with mixstack.leaks(pooler, "--budget", "off", *flags) as capture:
            for words in commands:
                pooler.run(*words)
            return capture.stop()


def test_pool_is_exact_and_what_it_takes_from_malloc_is_not_counted_again():
    profile = trace(POOL, ("keep_pooled", 100, 70_000), ("tidy_pooled", 100, 70_000)).profile
    assert profile.under("keep_pooled").total == 100 * 70_000
    profile.under("keep_pooled").require(1, lambda stack: is_whole(stack) and stack[-2:] == (
        "keep_pooled", "pool_get"))
    assert not profile.under("tidy_pooled").values


@pytest.mark.parametrize("pair", ["handle_open@0:handle_close", " handle_open : handle_close "])
def test_handles_are_counted(pair):
    result = trace(("--pair", pair, "--count"), ("keep_handles", 50, 20))
    assert result.profile.with_chain("keep_handles", "handle_open").total == 30


def test_pair_that_is_not_there_is_named():
    result = trace(("--pair", "pool_get:pool_return", "-o", "text"))
    assert result.status == 0
    assert "pool_get:pool_return is not traced" in result.stderr
    assert "pool_get:pool_return is not traced" in result.stdout


@pytest.mark.parametrize("pair", ["pool_get", "a:", "a:a", "a@7:b", "a:b@0", "runtime.mallocgc:b"])
def test_malformed_pair_is_wrong_usage(pair):
    result = mixstack.run("leaks", "--pair", pair, "--", "true")
    assert result.status == 2 and result.stderr.count("\n") == 1 and pair in result.stderr
