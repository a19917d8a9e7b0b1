"""Weight whose stack the ledger can't hold is lost, and never given to another stack."""

import json

from harness import mixstack
from harness.bpf import BPFTOOL, descriptors
from harness.native import tool

LEDGER_STACKS = 1 << 17
LOST = ("[lost]",)


def test_stacks_past_the_limit_are_lost(allocator):
    count = LEDGER_STACKS + 1000
    with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK) as capture:
        allocator.run("keep_scattered", count, 8)
        result = capture.stop()
    kept = result.profile.where(lambda stack: stack != LOST)
    assert set(kept.values.values()) == {8}
    assert result.profile.total == count * 8 and kept.total <= LEDGER_STACKS * 8
    assert "incomplete" in result.stderr


def table_of_stacks(capture):
    """The words that name the capture's own map to bpftool."""
    for fields in descriptors(capture.pid):
        number = int(fields.get("map_id", 0))
        if number and " name ledger_stacks " in tool(BPFTOOL, "map", "show", "id", number):
            return "id", number
    raise AssertionError("the capture has no table of stacks")


def test_stack_whose_key_is_taken_by_another_is_lost(allocator):
    with mixstack.leaks(allocator, *mixstack.EVERY_BLOCK) as capture:
        allocator.run("keep_malloc", 10, 1000)
        # Keys have 63 bits, so no workload can find two stacks with one. With another second
        # hash, which is what its value starts with, the entry is as if another stack had made it.
        table = table_of_stacks(capture)
        for entry in json.loads(tool(BPFTOOL, "--json", "map", "dump", *table)):
            first, *rest = entry["value"]
            tool(BPFTOOL, "map", "update", *table, "key", *entry["key"],
                 "value", int(first, 16) ^ 1, *rest)
        allocator.run("keep_malloc", 3, 1000)
        result = capture.stop()
    assert result.profile.under("keep_malloc").total == 10_000
    assert result.profile.values[LOST] == 3000 and "incomplete" in result.stderr
