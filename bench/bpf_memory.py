"""Kernel memory in a process's BPF maps, which its resident size mostly leaves out."""

from pathlib import Path


def map_bytes(pid: int, largest_only: bool = False) -> int:
    bytes_by_map = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            lines = path.read_text().splitlines()
        except FileNotFoundError:  # closed since it was listed
            continue
        fields = dict(line.split(":", 1) for line in lines if ":" in line)
        if "map_type" in fields:
            bytes_by_map[fields["map_id"]] = int(fields["memlock"])
    return max(bytes_by_map.values()) if largest_only else sum(bytes_by_map.values())
