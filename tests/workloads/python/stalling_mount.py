"""Usage: stalling_mount.py FILE FOLDER

Shows FILE under every name in FOLDER, through FUSE. After a line on stdin, no open is answered.
"""

import os
import sys
import threading

from fusepy import FUSE, Operations


class Stalling(Operations):
    def __init__(self, file, folder):
        self.file, self.folder_status = file, os.stat(folder)
        self.fd = os.open(file, os.O_RDONLY)
        self.is_stalled = False

    def init(self, path):
        threading.Thread(target=self.obey, daemon=True).start()

    def obey(self):
        print("ready", flush=True)
        sys.stdin.readline()
        self.is_stalled = True
        print("done", flush=True)

    def getattr(self, path, fh=None):
        status = self.folder_status if path == "/" else os.stat(self.file)
        return {name: getattr(status, name) for name in ("st_mode", "st_nlink", "st_size")}

    def open(self, path, flags):
        if self.is_stalled:
            threading.Event().wait()
        return 0

    def read(self, path, size, offset, fh):
        return os.pread(self.fd, size, offset)


FUSE(Stalling(*sys.argv[1:]), sys.argv[2], foreground=True, allow_other=True, kernel_cache=True)
