"""Usage: hoarder.py LIBRARY COUNT

Maps so many copies of LIBRARY as code.
"""

import ctypes
import mmap
import sys
import tempfile
from pathlib import Path

libc = ctypes.CDLL(None)
code = Path(sys.argv[1]).read_bytes()
for _ in range(int(sys.argv[2])):
    with tempfile.TemporaryFile() as copy:
        copy.write(code)
        copy.flush()
        # Python's own mmap would keep a descriptor for each.
        libc.mmap(None, len(code), mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE,
                  copy.fileno(), ctypes.c_long(0))
print("ready", flush=True)
sys.stdin.read()
