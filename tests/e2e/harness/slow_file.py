"""Makes one file as slow to open as one on a struggling network mount."""

import ctypes
import os
import threading
from pathlib import Path

FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_OPEN_PERM = 1, 4, 1, 0x10000
AT_FDCWD = -100


def hold_opens(path: Path, seconds: float) -> None:
    """Each open waits for a permission that nobody gives, until the descriptor is closed."""
    libc = ctypes.CDLL(None, use_errno=True)
    fd = libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT, os.O_RDONLY)
    if fd < 0 or libc.fanotify_mark(fd, FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), AT_FDCWD,
                                    bytes(path)) < 0:
        raise OSError(ctypes.get_errno(), "fanotify")
    threading.Timer(seconds, os.close, [fd]).start()
