"""The smallest blank picture of each format."""

from __future__ import annotations

import struct
import zlib

TAG = 9  # bytes


def _png() -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)  # one grey pixel
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(b"\0\xff")) + chunk(b"IEND", b"")
    )


def _jpeg() -> bytes:
    """One block whose coefficients are all zero, and so is grey. Each Huffman table needs only the code for that."""
    table = b"\1" + bytes(15) + b"\0"
    segments = [
        (0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0"),
        (0xDB, b"\0" + b"\1" * 64),
        (0xC0, struct.pack(">BHHBBBB", 8, 8, 8, 1, 1, 0x11, 0)),
        (0xC4, b"\0" + table),
        (0xC4, b"\x10" + table),
        (0xDA, b"\1\1\0\0\x3f\0"),
    ]
    return (
        b"\xff\xd8"
        + b"".join(struct.pack(">BBH", 0xFF, mark, len(data) + 2) + data for mark, data in segments)
        + b"\x3f\xff\xd9"
    )


def _gif() -> bytes:
    screen, picture = struct.pack("<HHBBB", 1, 1, 0x80, 0, 0), struct.pack("<BHHHHB", 0x2C, 0, 0, 1, 1, 0)
    return b"GIF89a" + screen + b"\xff\xff\xff\0\0\0" + picture + b"\2\2\x44\1\0;"


def _bmp() -> bytes:
    return b"BM" + struct.pack("<IIIIiiHHIIiiII", 58, 0, 54, 40, 1, 1, 1, 24, 0, 4, 0, 0, 0, 0) + b"\xff\xff\xff\0"


def _webp() -> bytes:
    """Lossless. Each of its five codes has one symbol, so that the pixel takes no bits."""
    fields = [(0, 28), (0, 4), (0, 3), *[(1, 1), (0, 1), (1, 1), (255, 8)] * 4, (1, 1), (0, 1), (0, 1), (0, 1)]
    bits = "".join(f"{value:0{width}b}"[::-1] for value, width in fields)
    data = b"\x2f" + int(bits[::-1], 2).to_bytes(13, "little")
    return b"RIFF" + struct.pack("<I", len(data) + 12) + b"WEBPVP8L" + struct.pack("<I", len(data)) + data


def _tiff() -> bytes:
    tags = {256: 1, 257: 1, 258: 8, 259: 1, 262: 1, 273: 8, 278: 1, 279: 1}  # one grey pixel, at byte 8
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 10) + b"\xff\0" + struct.pack("<H", len(tags)) + entries + bytes(4)


def blank_like(start: bytes) -> bytes | None:
    """None if those are not the first bytes of a picture."""
    makers = {b"\x89PNG": _png, b"\xff\xd8\xff": _jpeg, b"GIF8": _gif, b"II*\0": _tiff, b"MM\0*": _tiff}
    makers |= {b"BM": _bmp} if start[6:10] == bytes(4) else {b"RIFF": _webp} if start[8:12] == b"WEBP" else {}
    return next((make() for signature, make in makers.items() if start.startswith(signature)), None)


def around_a_tag(blank: bytes) -> tuple[bytes, bytes]:
    """What goes before and after `TAG` bytes that no reader shows, and that tell the pictures of two rows apart.

    The first part is a whole number of Base64's groups.
    """
    if blank.startswith(b"\xff\xd8"):  # a comment, after the first segment
        return blank[:20] + struct.pack(">HH", 0xFFFE, TAG + 2), blank[20:]
    return blank + bytes(-len(blank) % 3), b""
