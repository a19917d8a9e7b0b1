"""Whether a process's code has probes in it."""

from pathlib import Path


def has_probes(pid: int) -> bool:
    """Whether the code of its C library differs from the file, as it does at each probe."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, access, offset, *_, path = line.split()
        if "x" in access and "libc.so" in path:
            begin, end = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
                memory.seek(begin)
                file.seek(int(offset, 16))
                return memory.read(end - begin) != file.read(end - begin)
    raise AssertionError(f"pid {pid} has no C library")
