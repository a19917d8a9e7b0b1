"""The BPF objects of one process, told by their ids from those of any other on the machine."""

import json
import subprocess
from contextlib import suppress
from typing import Any, Iterable, NamedTuple

from harness.bpf import BPFTOOL, descriptors

KINDS = ("prog", "link", "map")


class BpfObject(NamedTuple):
    """The kernel hands out ids in a cycle of 2^31, so within a test none is used twice."""

    kind: str
    id: int


def _bpftool(*words: str) -> Any:
    # It fails if an object goes while it is being listed, and then says so in its JSON.
    return json.loads(subprocess.run([BPFTOOL, "--json", *words], capture_output=True).stdout)


def existing(kinds: Iterable[str] = KINDS) -> dict[BpfObject, Any]:
    """What bpftool says of each on the machine."""
    return {BpfObject(kind, entry["id"]): entry
            for kind in kinds for entry in _bpftool(kind, "show") if "id" in entry}


def held_by(pid: int) -> set[BpfObject]:
    """Those that it has descriptors of. It may close some, or exit, meanwhile."""
    found: set[BpfObject] = set()
    with suppress(FileNotFoundError, ProcessLookupError):
        for fields in descriptors(pid):
            found.update(BpfObject(kind, int(fields[f"{kind}_id"]))
                         for kind in KINDS if f"{kind}_id" in fields)
    return found


def inner_maps(objects: set[BpfObject]) -> set[BpfObject]:
    """The maps within these maps, such as unwind tables, which have no descriptor."""
    def inner_id(slot: Any) -> int:
        return int(slot.get("inner_map_id") or int.from_bytes(
            bytes(int(byte, 16) for byte in slot["value"]), "little"))

    return {BpfObject("map", inner_id(slot))
            for outer, entry in existing(["map"]).items()
            if outer in objects and str(entry["type"]).endswith("_of_maps")
            for slot in _bpftool("map", "dump", "id", str(outer.id))
            # A slot that was emptied during the dump has an error for a value.
            if "inner_map_id" in slot or isinstance(slot, dict) and isinstance(
                slot.get("value"), list)}


def map_sizes(pid: int) -> list[int]:
    """The locked bytes of each of its maps, inner ones included."""
    own = held_by(pid)
    if not own:
        return []
    own |= inner_maps(own)
    return [entry["bytes_memlock"] for key, entry in existing(["map"]).items() if key in own]
