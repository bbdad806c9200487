"""As much of MessagePack as the mock server needs. It shares nothing with ingot's reader."""

import struct
from collections.abc import Callable
from io import BytesIO
from typing import Any, NamedTuple


class Extension(NamedTuple):
    code: int
    data: bytes


def pack(value: Any) -> bytes:
    """Always in the long forms."""
    if value is None or isinstance(value, bool):
        return {None: b"\xc0", False: b"\xc2", True: b"\xc3"}[value]
    if isinstance(value, int):
        return struct.pack(">Bq", 0xD3, value)
    if isinstance(value, float):
        return struct.pack(">Bd", 0xCB, value)
    if isinstance(value, Extension):
        return struct.pack(">BIB", 0xC9, len(value.data), value.code) + value.data
    if isinstance(value, str):
        return struct.pack(">BI", 0xDB, len(value.encode())) + value.encode()
    if isinstance(value, bytes):
        return struct.pack(">BI", 0xC6, len(value)) + value
    if isinstance(value, dict):
        pairs = (pack(key) + pack(item) for key, item in value.items())
        return struct.pack(">BI", 0xDF, len(value)) + b"".join(pairs)
    return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(pack, value))


def read_value(read: Callable[[int], bytes]) -> Any:
    def number(code: str) -> Any:
        return struct.unpack(f">{code}", read(struct.calcsize(f">{code}")))[0]

    tag = number("B")
    if tag < 0x80 or tag >= 0xE0:
        return tag if tag < 0x80 else tag - 256
    if tag < 0x90 or tag in (0xDE, 0xDF):
        count = tag & 15 if tag < 0x90 else number("HI"[tag - 0xDE])
        return dict((read_value(read), read_value(read)) for _ in range(count))
    if tag < 0xA0 or tag in (0xDC, 0xDD):
        count = tag & 15 if tag < 0xA0 else number("HI"[tag - 0xDC])
        return [read_value(read) for _ in range(count)]
    if tag < 0xC0 or tag >= 0xD9:
        return read(tag & 31 if tag < 0xC0 else number("BHI"[tag - 0xD9])).decode()
    if tag < 0xC4:
        return {0xC0: None, 0xC2: False, 0xC3: True}[tag]
    if tag < 0xC7:
        return read(number("BHI"[tag - 0xC4]))
    if 0xCA <= tag < 0xD4:
        return number("fdBHIQbhiq"[tag - 0xCA])
    size = number("BHI"[tag - 0xC7]) if tag < 0xCA else 1 << (tag - 0xD4)
    return Extension(number("B"), read(size))


def unpack(data: bytes) -> Any:
    return read_value(BytesIO(data).read)
