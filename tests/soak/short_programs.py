"""A shell that runs programs which no one has seen before, each once, and deletes them."""

import hashlib
import re
from pathlib import Path

from harness.folded import Profile
from harness.native import tool
from harness.workload import WORKLOADS, Workload

TEMPLATE = WORKLOADS / "burner"
FUNCTION = b"\0compute\0"
NUMBERED_FUNCTION = re.compile(r"f[0-9a-f]{6}")
SCRIPT = """echo ready
while read -r program; do
    "$program" "spin $0" | wc -l >/dev/null && rm "$program" || exit
    echo done
done"""
PROCESSES_PER_TURN = 3


class ShortPrograms(Workload):
    """Each has a build id of its own. It and its busy function are named for its number."""

    def __init__(self, folder: Path, cpu_ms: int) -> None:
        self.count = 0
        self._folder = folder
        self._image = TEMPLATE.read_bytes()
        notes = tool("readelf", "--notes", TEMPLATE)
        self._build_id = bytes.fromhex(notes.partition("Build ID:")[2].split()[0])
        assert FUNCTION in self._image
        super().__init__(["sh", "-c", SCRIPT, cpu_ms])

    def launch(self) -> None:
        self.count += 1
        name = f"f{self.count:06x}"
        build_id = hashlib.shake_128(name.encode()).digest(len(self._build_id))
        program = self._folder / f"run-{name}"
        program.write_bytes(self._image.replace(self._build_id, build_id)
                            .replace(FUNCTION, f"\0{name}\0".encode()))
        program.chmod(0o755)
        self.begin(program)


def named(profile: Profile) -> Profile:
    """The stacks that have any program's busy function."""
    return profile.where(lambda stack: any(map(NUMBERED_FUNCTION.fullmatch, stack)))


def misnamed(profile: Profile) -> Profile:
    """Those in which it is another's, as it might be after an inode was used again."""
    return named(profile).where(lambda stack: stack[0].removeprefix("run-") not in stack[1:])
