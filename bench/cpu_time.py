"""CPU time from the scheduler's own count, which has nanoseconds."""

from pathlib import Path


def thread_seconds(pids: list[int]) -> float:
    """Threads that have ended are left out."""
    return sum(int(path.read_text().split()[0]) for pid in pids
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
