"""Whether a process's code has probes in it."""

from pathlib import Path


def has_probes(pid: int, library: str = "libc.so") -> bool:
    """Whether the library's code differs from its file, as it does at each probe."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, access, offset, *_, path = line.split()
        if "x" in access and library in path:
            begin, end = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
                memory.seek(begin)
                file.seek(int(offset, 16))
                return memory.read(end - begin) != file.read(end - begin)
    raise AssertionError(f"pid {pid} has no {library}")
