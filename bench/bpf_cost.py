"""What a process's BPF maps and programs cost, which its own size and CPU time leave out."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.bpf import BPFTOOL, descriptors

STATISTICS_SWITCH = Path("/proc/sys/kernel/bpf_stats_enabled")


def map_bytes(pid: int, largest_only: bool = False) -> int:
    """Unwind tables have no descriptor, so they are found by name among the host's newer maps."""
    sizes = {int(fields["map_id"]): int(fields["memlock"])
             for fields in descriptors(pid) if "map_type" in fields}
    listing = subprocess.run([BPFTOOL, "--json", "map", "show"], capture_output=True, check=True)
    sizes |= {entry["id"]: entry["bytes_memlock"] for entry in json.loads(listing.stdout)
              if entry.get("name") == "unwind_table" and entry["id"] > min(sizes)}
    return max(sizes.values()) if largest_only else sum(sizes.values())


@contextmanager
def program_statistics() -> Iterator[None]:
    """Has the kernel time every BPF program, for program_seconds()."""
    before = STATISTICS_SWITCH.read_text()
    STATISTICS_SWITCH.write_text("1")
    try:
        yield
    finally:
        STATISTICS_SWITCH.write_text(before)


def program_seconds(pid: int) -> float:
    return sum({fields["prog_id"]: int(fields["run_time_ns"])
                for fields in descriptors(pid) if "run_time_ns" in fields}.values()) / 1e9
