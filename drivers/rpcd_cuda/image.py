"""A loaded module: its globals, and launching its kernels."""

import ctypes
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from rpcd.driver import Argument, Dim3, DriverError, Image, Kernel, Launch, Symbol
from rpcd_cuda import api, structors
from rpcd_cuda.api import CudaError, attempt, call, cuda
from rpcd_cuda.gpu import Gpu

_libc = ctypes.CDLL(None)


class CudaImage(Image):
    def __init__(self, module: Any, gpu: Gpu, stream: Any) -> None:
        self._module = module
        self._gpu = gpu
        self._stream = stream

    @property
    def lanes(self) -> int:
        return self._gpu["WARP_SIZE"]

    @property
    def resident_warps(self) -> int:
        threads = self._gpu["MULTIPROCESSOR_COUNT"] * self._gpu["MAX_THREADS_PER_MULTIPROCESSOR"]
        return threads // self.lanes

    def symbol(self, name: str) -> Symbol | None:
        found = attempt("cuModuleGetGlobal", self._module, name.encode(), unless="NOT_FOUND")
        return Symbol(*map(int, found)) if found else None

    def has_kernel(self, name: str) -> bool:
        return self._function(name) is not None

    def describe(self, kernel: str) -> Kernel:
        function = self._function(kernel)
        parameters = tuple(_parameter_sizes(function)) if api.version() >= (12, 4) else None
        return Kernel(parameters, _attribute(function, "NUM_REGS"))

    def launch(self, kernel: str, blocks: Dim3, threads: Dim3, args: Sequence[Argument]) -> Launch:
        function = self._function(kernel)
        if function is None:
            raise DriverError(f"the image has no kernel {kernel}")
        self._check_shape(function, blocks, threads)
        # CUDA reads as many arguments as the kernel takes, whatever we give.
        given, taken = tuple(map(ctypes.sizeof, args)), self.describe(kernel).parameters
        if taken not in (None, given):
            raise DriverError(
                f"the parameters of {kernel} have {list(taken or ())} bytes, not {list(given)}; "
                "correct its signature"
            )

        pointers = (ctypes.c_void_p * len(args))(*map(ctypes.addressof, args))
        ending = _Ending()
        try:
            call(
                "cuLaunchKernel",
                function,
                *blocks,
                *threads,
                0,  # dynamic shared memory
                self._stream,
                ctypes.addressof(pointers) if args else 0,
                0,  # the other way to give arguments
                LAUNCH_OUT_OF_RESOURCES="a block needs more than the GPU has; lower --threads",
                INVALID_VALUE=f"{kernel} cannot start with this shape and these arguments; "
                "check its parameters and its attributes",
            )
            ending.record(self._stream)
        except CudaError as error:
            if not error.is_fault:
                raise
            _libc.fflush(None)
            raise error.as_fault() from error  # The kernel has already run.
        return ending

    def _function(self, name: str) -> Any:
        symbol = structors.KERNELS.get(name, name).encode(errors="surrogateescape")
        found = attempt("cuModuleGetFunction", self._module, symbol, unless="NOT_FOUND")
        return found[0] if found else None

    def _check_shape(self, function: Any, blocks: Dim3, threads: Dim3) -> None:
        if math.prod(threads) > (most := _attribute(function, "MAX_THREADS_PER_BLOCK")):
            raise DriverError(
                f"a block of this kernel has at most {most} threads, not {math.prod(threads)}; "
                "lower --threads, and raise --blocks"
            )
        for noun, whole, shape in ("threads", "BLOCK", threads), ("blocks", "GRID", blocks):
            for axis, size in zip("xyz", shape, strict=True):
                if size > (most := self._gpu[f"MAX_{whole}_DIM_{axis.upper()}"]):
                    raise DriverError(f"--{noun}-{axis} is at most {most}, not {size}")


class _Ending(Launch):
    """An event after the kernel. Unlike a host function, it also fires after a fault."""

    def __init__(self) -> None:
        flags = cuda.CUevent_flags  # Without BLOCKING_SYNC, waiting spins.
        (self._event,) = call(
            "cuEventCreate", flags.CU_EVENT_BLOCKING_SYNC | flags.CU_EVENT_DISABLE_TIMING
        )

    def record(self, stream: Any) -> None:
        call("cuEventRecord", self._event, stream)

    def wait(self) -> None:
        try:
            call("cuEventSynchronize", self._event)
        except CudaError as error:  # Whatever it is, the kernel met it.
            raise error.as_fault() from error
        finally:
            _libc.fflush(None)  # CUDA's own printf has just written to the C library's stdout.
        call("cuEventDestroy", self._event)


def _attribute(function: Any, name: str) -> int:
    key = getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
    return int(*call("cuFuncGetAttribute", key, function))


def _parameter_sizes(function: Any) -> Iterator[int]:
    for index in itertools.count():
        if not (found := attempt("cuFuncGetParamInfo", function, index, unless="INVALID_VALUE")):
            return
        yield found[1]
