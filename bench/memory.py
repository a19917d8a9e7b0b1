"""Resident memory of running processes."""

import re
from pathlib import Path


def resident_bytes(pids: list[int]) -> int:
    """A page that two of them share counts once."""
    sizes = [{name: 1024 * int(size) for name, size in re.findall(
        r"^(\w+): +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)}
        for pid in pids]
    return (sum(size["Anonymous"] for size in sizes)
            + max(size["Rss"] - size["Anonymous"] for size in sizes))
