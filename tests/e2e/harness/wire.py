"""Protocol Buffers without a schema, so that a test shares no .proto file with mixstack."""

from __future__ import annotations

import io
from collections import defaultdict

VARINT = 0
LENGTH_DELIMITED = 2


def _varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while True:
        byte = stream.read(1)[0]
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            return value


class Message:
    """Fields are known by their numbers."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, list[int]] = defaultdict(list)
        self._blobs: dict[int, list[bytes]] = defaultdict(list)
        stream = io.BytesIO(data)
        while stream.tell() < len(data):
            field, kind = divmod(_varint(stream), 8)
            assert kind in (VARINT, LENGTH_DELIMITED), f"field {field} has the wire type {kind}"
            value = _varint(stream)
            if kind == VARINT:
                self._numbers[field].append(value)
            else:
                self._blobs[field].append(stream.read(value))
                assert len(self._blobs[field][-1]) == value, f"field {field} is cut off"

    def number(self, field: int) -> int:
        return (self._numbers[field] or [0])[-1]

    def numbers(self, field: int) -> list[int]:
        """Packed or not."""
        packed = b"".join(self._blobs[field])
        stream, found = io.BytesIO(packed), list(self._numbers[field])
        while stream.tell() < len(packed):
            found.append(_varint(stream))
        return found

    def blobs(self, field: int) -> list[bytes]:
        return self._blobs[field]

    def text(self, field: int) -> str:
        return (self._blobs[field] or [b""])[-1].decode()

    def messages(self, field: int) -> list[Message]:
        return [Message(blob) for blob in self._blobs[field]]
