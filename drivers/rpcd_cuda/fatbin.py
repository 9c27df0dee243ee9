"""The little that we read of a fatbin. NVIDIA does not document its entries."""

import struct

MAGIC = b"\x50\xed\x55\xba"

_HEADER = struct.Struct("<6xHQ")  # its own size, and that of all the entries
_ENTRY = struct.Struct("<4xIQ24xQ")  # its header's size, its payload's, and flags
_COMPRESSED = 0x2000 | 0x8000  # LZ4, Zstandard


def claimed_size(content: bytes) -> int:
    return sum(_HEADER.unpack_from(content))


def is_compressed(content: bytes) -> bool:
    """Whether this is a fatbin with a compressed entry."""
    if not content.startswith(MAGIC):
        return False
    at, end = _HEADER.unpack_from(content)[0], claimed_size(content)
    while at + _ENTRY.size <= end:
        header, payload, flags = _ENTRY.unpack_from(content, at)
        if flags & _COMPRESSED:
            return True
        at += max(header + payload, _ENTRY.size)
    return False
