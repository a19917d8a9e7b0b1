"""Ways to look at a process's BPF objects."""

import glob
from contextlib import suppress
from pathlib import Path
from typing import Iterator

# Ubuntu's bpftool on PATH works only on Ubuntu's own kernels.
BPFTOOL = [*glob.glob("/usr/lib/linux-tools/*/bpftool"), "/usr/sbin/bpftool"][0]


def descriptors(pid: int) -> Iterator[dict[str, str]]:
    """The fields that the kernel gives for each, such as map_id."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):  # closed since it was listed
            yield dict(line.split(":", 1) for line in path.read_text().splitlines() if ":" in line)
