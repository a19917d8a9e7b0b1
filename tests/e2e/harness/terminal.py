"""Runs a program on a terminal of its own, and shows what a user would see there."""

from __future__ import annotations

import fcntl
import os
import struct
import termios
from contextlib import suppress
from typing import Sequence

import pyte  # type: ignore[import]

from .process import Argument, Process

ROWS, COLUMNS = 24, 120


class Terminal(Process):
    def __init__(self, command: Sequence[Argument]) -> None:
        self._near, self._far = os.openpty()
        fcntl.ioctl(self._far, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        os.set_blocking(self._near, False)
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        super().__init__(["sh", "-c", 'exec env TERM=linux "$@" <>"$0" >&0', os.ttyname(self._far),
                          *command])

    @property
    def lines(self) -> list[str]:
        with suppress(BlockingIOError):
            while True:
                self._stream.feed(os.read(self._near, 1 << 16))
        return [line.rstrip() for line in self._screen.display]

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._far)[3] & termios.ECHO)

    def press(self, keys: str) -> None:
        os.write(self._near, keys.encode())

    def close(self) -> None:
        super().close()
        os.close(self._near)
        os.close(self._far)
