"""Makes one file as slow to open as one on a struggling network mount."""

import ctypes
import os
import select
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from .process import PATIENCE

FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_OPEN_PERM = 1, 4, 1, 0x10000
AT_FDCWD = -100


def _guard(path: Path) -> int:
    """Each open waits for a permission that nobody gives, until the descriptor is closed."""
    libc = ctypes.CDLL(None, use_errno=True)
    fd: int = libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT, os.O_RDONLY)
    if fd < 0 or libc.fanotify_mark(fd, FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), AT_FDCWD,
                                    bytes(path)) < 0:
        raise OSError(ctypes.get_errno(), "fanotify")
    return fd


def hold_opens(path: Path, seconds: float) -> None:
    threading.Timer(seconds, os.close, [_guard(path)]).start()


@contextmanager
def held_opens(path: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that waits until somebody is held."""
    def await_open() -> None:
        assert select.select([fd], [], [], PATIENCE)[0], f"nobody opened {path}"

    fd = _guard(path)
    try:
        yield await_open
    finally:
        os.close(fd)
