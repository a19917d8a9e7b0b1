"""A JDK whose libjvm.so a test may change."""

import os
import shutil
import subprocess
from pathlib import Path

from .jdk import Jdk


def libjvm_of(jdk: Jdk) -> Path:
    return next(jdk.home.glob("**/server/libjvm.so"))


def _mirror(source: Path, target: Path, copied: list[Path]) -> None:
    if source in copied:
        shutil.copy(source, target)
    elif any(source in file.parents for file in copied):
        target.mkdir()
        for entry in source.iterdir():
            _mirror(entry, target / entry.name, copied)
    else:
        target.symlink_to(source)


def copy_jdk(jdk: Jdk, home: Path) -> Jdk:
    """Links to all but the launcher and libjvm.so, which find the home by their real paths."""
    _mirror(jdk.home, home, [jdk.java, libjvm_of(jdk)])
    return Jdk(home)


def strip_libjvm(copy: Jdk) -> None:
    """Leaves no way to a debug file either. As in an upgrade, a new file takes the old's name."""
    libjvm = libjvm_of(copy)
    stripped = libjvm.with_suffix(".new")
    subprocess.run(["strip", "--strip-all", "--remove-section=.gnu_debuglink",
                    "--remove-section=.gnu_debugdata", "--remove-section=.note.gnu.build-id",
                    "-o", stripped, libjvm], check=True)
    os.replace(stripped, libjvm)
