"""The two kinds of CPU image: those made from CUDA sources, and plain ones."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from rpcd.driver import (
    START_KERNEL,
    Argument,
    DeviceFault,
    Dim3,
    DriverError,
    Image,
    Launch,
    Symbol,
)
from rpcd_cpu.elf import Exports, read_exports

# Images keep the runtime that they were built with, so these two and `_Request` never change.
# A runtime that needs something else exports a new name.
_LAUNCH = "__rpcd_cpu_launch_1"
_CONNECT_DOORBELL = "__rpcd_cpu_connect_doorbell_1"
_WORDS, _REALS = 32, 8

_RESIDENT_THREADS = 16384  # as in runtime/launch.h

# CUDA's, so that what starts here also starts there.
_BLOCK_THREADS = 1024
_LARGEST_BLOCK = Dim3(1024, 1024, 64)
_LARGEST_GRID = Dim3(2**31 - 1, 65535, 65535)

_libc = ctypes.CDLL(None)


class _Request(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_void_p),
        ("blocks", ctypes.c_uint32 * 3),
        ("threads", ctypes.c_uint32 * 3),
        ("lanes", ctypes.c_uint32),
        ("words", ctypes.c_uint64 * _WORDS),
        ("reals", ctypes.c_uint64 * _REALS),
    )


def load_image(path: Path, lanes: int | None) -> Image:
    exports = read_exports(path)
    if _LAUNCH in exports.functions:
        return FiberImage(path, exports, lanes or 32)
    if "main" in exports.functions:
        return PlainImage(path, exports, lanes or 1)
    raise DriverError(
        f"{path} is not an image: it exports no main; link one with -shared -fPIC, "
        "or use `rpcd build --arch cpu`"
    )


class _SharedObject(Image):
    def __init__(self, path: Path, exports: Exports, lanes: int) -> None:
        self._exports = exports
        self._lanes = lanes
        # What the image prints with the host's own stdio should outlive a crash or a kill.
        _libc.setlinebuf(ctypes.c_void_p.in_dll(_libc, "stdout"))
        try:
            self._library = ctypes.CDLL(str(path.absolute()))
        except OSError as error:
            raise DriverError(f"cannot load {error}") from error

    @property
    def lanes(self) -> int:
        return self._lanes

    @property
    def resident_warps(self) -> int:
        return _RESIDENT_THREADS // self._lanes

    def symbol(self, name: str) -> Symbol | None:
        if name not in self._exports.variables:
            return None
        address = ctypes.addressof(ctypes.c_char.in_dll(self._library, name))
        return Symbol(address, self._exports.variables[name])


class FiberImage(_SharedObject):
    @property
    def rings(self) -> bool:
        return True

    def connect_doorbell(self, doorbell: int, asleep: int) -> None:
        self._library[_CONNECT_DOORBELL](doorbell, ctypes.c_void_p(asleep))

    def has_kernel(self, name: str) -> bool:
        return ("rpcd_main" if name == START_KERNEL else name) in self._exports.functions

    def launch(self, kernel: str, blocks: Dim3, threads: Dim3, args: Sequence[Argument]) -> Launch:
        _check_shape(blocks, threads)
        # Both calling conventions pass integers and floats apart, each kind in order.
        reals = [arg for arg in args if isinstance(arg.value, float)]
        words = [int(arg.value or 0) for arg in args if not isinstance(arg.value, float)]
        if len(words) > _WORDS or len(reals) > _REALS:
            raise DriverError(f"a CPU kernel takes {_WORDS} integers and {_REALS} floats at most")
        request = _Request(
            ctypes.cast(self._library[kernel], ctypes.c_void_p),
            blocks,
            threads,
            self._lanes,
            tuple(words),
            tuple(int.from_bytes(bytes(real), "little") for real in reals),
        )
        run = self._library[_LAUNCH]
        run.restype = ctypes.c_char_p
        return _Threads(1, lambda: run(ctypes.byref(request)))


class PlainImage(_SharedObject):
    """Its `main` runs once for each thread asked for, each on a thread of its own."""

    def has_kernel(self, name: str) -> bool:
        return name == START_KERNEL or name in self._exports.functions

    def launch(self, kernel: str, blocks: Dim3, threads: Dim3, args: Sequence[Argument]) -> Launch:
        count = math.prod(blocks) * math.prod(threads)
        if count > _RESIDENT_THREADS:
            raise DriverError(
                f"a plain image runs on at most {_RESIDENT_THREADS} threads, not {count}; "
                "lower --threads or --blocks"
            )
        if kernel != START_KERNEL:
            function = self._library[kernel]
            function.restype = None
            return _Threads(count, lambda: function(*args))

        *main_args, status_address = args
        status, lock = ctypes.c_int.from_address(int(status_address.value)), threading.Lock()

        def start() -> None:
            result = self._library.main(*main_args)
            with lock:
                status.value |= result

        return _Threads(count, start)


class _Threads(Launch):
    """Runs `body` on `count` threads. It returns a description of a fault, or None."""

    def __init__(self, count: int, body: Callable[[], bytes | None]) -> None:
        self._faults: list[bytes | None] = []
        self._threads = [
            threading.Thread(target=lambda: self._faults.append(body()), daemon=True)
            for _ in range(count)
        ]
        try:
            for thread in self._threads:
                thread.start()
        except RuntimeError as error:
            raise DriverError(f"cannot start {count} threads; ask for fewer") from error

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()
        for fault in filter(None, self._faults):
            raise DeviceFault(fault.decode())
        _libc.fflush(None)  # Not after a fault, which may have left a stream locked.


def _check_shape(blocks: Dim3, threads: Dim3) -> None:
    if math.prod(threads) > _BLOCK_THREADS:
        raise DriverError(
            f"a block has at most {_BLOCK_THREADS} threads, not {math.prod(threads)}; "
            "lower --threads, and raise --blocks"
        )
    for noun, shape, largest in (
        ("threads", threads, _LARGEST_BLOCK),
        ("blocks", blocks, _LARGEST_GRID),
    ):
        for axis, size, most in zip("xyz", shape, largest, strict=True):
            if size > most:
                raise DriverError(f"--{noun}-{axis} is at most {most}, not {size}")
