"""The driver and its context. Device memory is this process's own."""

import ctypes
import mmap
from collections.abc import Iterator
from pathlib import Path

from rpcd.driver import Compiler, Context, Driver, DriverError, Finding, Format, Image
from rpcd_cpu.compiler import HostCompiler
from rpcd_cpu.images import load_image

_MAP_NORESERVE = 0x4000  # on x86-64 and arm64; Python names it only from 3.13


class CpuDriver(Driver):
    formats = frozenset({Format.HOST})
    is_gpu = False

    def devices(self) -> list[str]:
        return ["cpu:0"]

    def open(self, device: str) -> Context:
        return CpuContext()

    def compiler(self, arch: str) -> Compiler | None:
        return HostCompiler(None) if arch == "cpu" else None

    def examine(self) -> Iterator[Finding]:
        try:
            yield Finding("compiler", HostCompiler(None).version())
        except DriverError as error:
            yield Finding("compiler", str(error), is_problem=True)


class CpuContext(Context):
    def __init__(self) -> None:
        # Each view keeps its mapping alive, and keeps it from being closed.
        self._views: list[ctypes.c_char] = []

    def compiler(self, lanes: int | None) -> Compiler:
        return HostCompiler(lanes)

    def load(self, path: Path, lanes: int | None) -> Image:
        return load_image(path, lanes)

    def map(self, memory: mmap.mmap) -> int:
        self._views.append(ctypes.c_char.from_buffer(memory))
        return ctypes.addressof(self._views[-1])

    def allocate(self, size: int) -> int:
        try:
            return self.map(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE))
        except OSError as error:
            raise DriverError(f"cannot reserve {size} bytes ({error.strerror})") from error

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(address, data, len(data))

    def close(self) -> None:
        self._views.clear()
