"""What a driver provides.

On a GPU almost any driver call can wait for the running kernel, which may be waiting for us. So
rpcd maps, allocates, loads and writes before a launch, and calls nothing but `Launch.wait` until
the kernel has ended. Addresses are the device's, which need not be the host's.
"""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import Enum
from mmap import mmap
from pathlib import Path
from typing import NamedTuple, TypeAlias

START_KERNEL = "__rpcd_start"
"""The kernel that runs a program: `(int argc, char **argv, char **envp, int *status)`.

Every thread calls the program's main function, and ORs what it returns into `*status`.
"""

INIT_KERNEL = "__rpcd_init"
FINI_KERNEL = "__rpcd_fini"
"""Kernels of one thread and no parameters that run an image's constructors and its destructors.

An image has them only if it leaves that to its host.
"""

Argument: TypeAlias = "ctypes._SimpleCData[int] | ctypes._SimpleCData[float]"


def include_dir() -> Path:
    """The directory that holds `rpcd.h`."""
    return Path(__file__).resolve().parents[1] / "include"


class Format(Enum):
    """What a program's file holds. The value is how messages name it."""

    SOURCE = "a CUDA source"
    HOST = "a shared object"
    PTX = "PTX"
    CUBIN = "a cubin"
    FATBIN = "a fatbin"
    AMDGPU = "an AMD code object"


class Dim3(NamedTuple):
    x: int = 1
    y: int = 1
    z: int = 1


class Symbol(NamedTuple):
    address: int
    size: int


class Kernel(NamedTuple):
    """What a driver can tell of a kernel. None is for what it cannot."""

    parameters: tuple[int, ...] | None = None  # the size of each
    registers: int | None = None  # for each thread


class Finding(NamedTuple):
    """A line of `rpcd doctor`. The text of a problem gives its cause and a remedy."""

    subject: str
    text: str
    is_problem: bool = False


class Build(NamedTuple):
    """What to compile. Relative paths start at the current directory."""

    sources: Sequence[str]
    include_dirs: Sequence[str] = ()  # those of -I, then of CPATH and CPLUS_INCLUDE_PATH
    defines: Sequence[str] = ()  # NAME or NAME=VALUE


class Compiler(ABC):
    """Makes images for one architecture, and needs no device to do so."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Text that changes whenever the same files could give another image, for the cache."""

    @abstractmethod
    def compile(self, build: Build, output: Path) -> list[str]:
        """Write an image to `output`, and return the files read, system headers aside.

        Warnings go to stderr. If a source defines `rpcd_main`, the image has `START_KERNEL`.
        """


class Launch(ABC):
    """A kernel that has been started."""

    @abstractmethod
    def wait(self) -> None:
        """Sleep, without the GIL, until the kernel has ended. Raises `DeviceFault`."""


class Image(ABC):
    """Loaded code, with globals of its own. It lasts as long as its context."""

    @property
    @abstractmethod
    def lanes(self) -> int:
        """Lanes in a warp: 1, 32 or 64."""

    @property
    @abstractmethod
    def resident_warps(self) -> int:
        """How many warps can be running at once. With a port each, none waits for another."""

    @abstractmethod
    def symbol(self, name: str) -> Symbol | None:
        """A global variable."""

    @abstractmethod
    def has_kernel(self, name: str) -> bool: ...

    def describe(self, kernel: str) -> Kernel:
        """Of a kernel that the image has."""
        return Kernel()

    @abstractmethod
    def launch(self, kernel: str, blocks: Dim3, threads: Dim3, args: Sequence[Argument]) -> Launch:
        """Start a kernel. This may not return before the kernel has ended."""

    @property
    def rings(self) -> bool:
        """Whether its kernels can wake the server. If not, the server polls while they run."""
        return False

    def connect_doorbell(self, doorbell: int, asleep: int) -> None:
        """Called before any launch if the image `rings`, which is this promise:

        After each flip a kernel makes a full fence, and reads the u32 at the address `asleep`. If
        that is not zero, and new to it, it adds 1 to the eventfd `doorbell`.
        """
        raise NotImplementedError


class Context(ABC):
    """One process's hold on one device. What it hands out lasts until `close`."""

    @abstractmethod
    def compiler(self, lanes: int | None) -> Compiler:
        """A compiler for images that `load` accepts with the same `lanes`."""

    @abstractmethod
    def load(self, path: Path, lanes: int | None) -> Image:
        """Load an image, and all its kernels. `lanes` is what the user asked for, if anything."""

    @abstractmethod
    def map(self, memory: mmap) -> int:
        """Make shared host memory visible to the device, coherently. Returns its address."""

    @abstractmethod
    def allocate(self, size: int) -> int:
        """Reserve device memory, aligned to 256 bytes or more. Returns its address."""

    def reserve_stack(self, size: int) -> None:
        """Give each thread a stack of at least `size` bytes, on a device that can be told."""
        return

    @abstractmethod
    def read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def write(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Release everything. No kernel is running, and none has faulted."""


class Driver(ABC):
    """A kind of device. It is made with no arguments, and that must be cheap and never fail."""

    formats: frozenset[Format]
    """The images that its devices load."""

    is_gpu: bool = True
    """Whether `--device auto` prefers it for a source."""

    absence: str = "no such device was found"
    """Why `devices` would be empty, and the remedy."""

    @abstractmethod
    def devices(self) -> list[str]:
        """A name for each device, in the order of `--device NAME:N`, the same in every process.

        Empty if this machine has no such hardware or vendor's driver. If it has, and that does
        not work, raise `DriverError`: rpcd then reports it and does not fall back to the CPU.
        """

    @abstractmethod
    def open(self, device: str) -> Context: ...

    @abstractmethod
    def compiler(self, arch: str) -> Compiler | None:
        """The compiler for `rpcd build --arch ARCH`, or None if that is not this driver's.

        To a GPU's driver, `native` means its first device, if it has one.
        """

    def examine(self) -> Iterator[Finding]:
        """Versions, compilers and devices, for `rpcd doctor`. What is wrong is not raised."""
        yield from ()
