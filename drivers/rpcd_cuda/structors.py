"""Constructors and destructors, as LLVM's back end for NVIDIA leaves them.

NVIDIA's linker builds no arrays of them. Each has a global that holds its address, whose name ends
in its priority, and the host puts them in order. The device walks the destructors backwards.
"""

import re
import struct

from rpcd.driver import FINI_KERNEL, INIT_KERNEL, Context, DriverError, Image
from rpcd_cuda import fatbin

KERNELS = {INIT_KERNEL: "nvptx$device$init", FINI_KERNEL: "nvptx$device$fini"}

_ADDRESS = struct.Struct("<Q")


def link(context: Context, image: Image, content: bytes) -> None:
    for kind in "init", "fini":
        start, end = (image.symbol(f"__{kind}_array_{bound}") for bound in ("start", "end"))
        if not (start and end):
            continue
        if fatbin.is_compressed(content):
            raise DriverError(
                "the fatbin is compressed, which hides its constructors and destructors; "
                "give the cubin or the PTX, or build it with --no-compress"
            )
        entries = filter(None, map(image.symbol, _names(kind, content)))
        array = b"".join(context.read(entry.address, _ADDRESS.size) for entry in entries)
        address = 0
        if array:
            context.write(address := context.allocate(len(array)), array)
        context.write(start.address, _ADDRESS.pack(address))
        context.write(end.address, _ADDRESS.pack(address + len(array)))


def _names(kind: str, content: bytes) -> list[str]:
    """By rising priority. CUDA cannot list globals, but every format spells their names out."""
    pattern = rf"__{kind}_array_object_[\w$]*_([0-9]{{1,10}})(?![\w$])".encode()
    priorities = {found[0].decode(): int(found[1]) for found in re.finditer(pattern, content)}
    return sorted(priorities, key=priorities.__getitem__)
