"""Anonymous memory that is mapped outside the allocator."""

import pytest

from harness import mixstack
from harness.leak_report import Report
from harness.workload import start_native

MIB = 1 << 20
# The function, its number of mappings and their size, the share that counts, and the leaf.
KEPT = [("keep_mapped", 5, MIB, 1, "mmap"), ("keep_half", 7, MIB, 1 / 2, "mmap"),
        ("keep_remapped", 3, 4 * MIB, 1, "mremap"), ("keep_reserved", 4, 4 * MIB, 1 / 4, "mmap")]
TIDY = [("tidy_unmapped", 50, MIB), ("tidy_files", 5, MIB), ("tidy_by_system_call", 5, 64 * MIB)]


def trace(*flags):
    with start_native("mapper") as mapper, mixstack.leaks(mapper, *flags) as capture:
        for function, count, size, *_ in [*KEPT, ("keep_threads", 20, MIB), *TIDY]:
            mapper.run(function, count, size)
        return capture.stop()


@pytest.fixture(scope="module")
def profile():
    return trace().profile


@pytest.mark.parametrize("function, count, size, share, leaf", KEPT)
def test_mapped_memory_is_exact_even_when_blocks_are_sampled(profile, function, count, size, share,
                                                             leaf):
    assert profile.under(function).total == count * size * share
    assert profile.with_chain(function, leaf).total == count * size * share


def test_what_is_unmapped_or_replaced_by_a_file_is_not_reported(profile):
    assert not profile.matching("^tidy_").values


def test_reserved_stacks_are_kept_apart_from_resident_ones():
    stacks = Report.parse(trace("-o", "text", "--sample", "1g").stdout).finding("keep_threads")
    assert stacks.blocks == 20 and stacks.frames[0] == "pthread_create"
    assert 20 * 4096 <= stacks.bytes < 2 * MIB
    assert "20.1 MiB reserved" in str(stacks.notes)
