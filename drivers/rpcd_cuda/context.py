"""One process's hold on one GPU, and the memory that it hands out."""

import contextlib
import ctypes
import mmap
from pathlib import Path

from rpcd.driver import Compiler, Context, DriverError, Image
from rpcd_cuda import structors
from rpcd_cuda.api import call, cuda
from rpcd_cuda.gpu import Gpu
from rpcd_cuda.image import CudaImage
from rpcd_cuda.module import load_module, read_image


class CudaContext(Context):
    """It is current on the thread that made it, and is to be used from that thread."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._views: list[ctypes.c_char] = []  # Each keeps its mapping from being closed.

        if gpu.is_in_mode("PROHIBITED"):
            raise DriverError(
                f"{gpu} is in prohibited compute mode; change that with `nvidia-smi -c DEFAULT`"
            )
        busy = "is busy or unavailable; see nvidia-smi"
        if gpu.is_in_mode("EXCLUSIVE_PROCESS"):
            busy = (
                "is in exclusive mode, and another process has it; wait for that to end, "
                "or change the mode with `nvidia-smi -c DEFAULT`"
            )
        (context,) = call(
            "cuDevicePrimaryCtxRetain", gpu.handle, DEVICE_UNAVAILABLE=f"{gpu} {busy}"
        )
        with contextlib.ExitStack() as undo:
            undo.callback(call, "cuDevicePrimaryCtxRelease", gpu.handle)
            call("cuCtxSetCurrent", context)
            (self._stream,) = call("cuStreamCreate", cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)
            undo.callback(call, "cuStreamDestroy", self._stream)
            self._undo = undo.pop_all()

    def compiler(self, lanes: int | None) -> Compiler:
        self._check_lanes(lanes)
        return self._gpu.compiler()

    def load(self, path: Path, lanes: int | None) -> Image:
        self._check_lanes(lanes)
        content = read_image(path)
        module = load_module(content, path, self._gpu)
        self._undo.callback(call, "cuModuleUnload", module)
        image = CudaImage(module, self._gpu, self._stream)
        structors.link(self, image, content)
        return image

    def map(self, memory: mmap.mmap) -> int:
        refusal = (
            f"{self._gpu} cannot map the host's memory, which is how calls reach rpcd; "
            "use another GPU, or --device cpu"
        )
        if not (self._gpu["CAN_MAP_HOST_MEMORY"] and self._gpu["HOST_REGISTER_SUPPORTED"]):
            raise DriverError(refusal)
        view = ctypes.c_char.from_buffer(memory)
        host = ctypes.addressof(view)
        call(
            "cuMemHostRegister",
            host,
            len(memory),
            cuda.CU_MEMHOSTREGISTER_DEVICEMAP | cuda.CU_MEMHOSTREGISTER_PORTABLE,
            OUT_OF_MEMORY=f"cannot pin {len(memory)} bytes of the host's memory; lower --ports",
            **dict.fromkeys(
                ("INVALID_VALUE", "NOT_PERMITTED", "NOT_SUPPORTED", "OPERATING_SYSTEM"), refusal
            ),
        )
        self._views.append(view)
        self._undo.callback(call, "cuMemHostUnregister", host)
        return int(*call("cuMemHostGetDevicePointer", host, 0))

    def allocate(self, size: int) -> int:
        shortage = f"the GPU is out of memory, with no room for {size} bytes"
        (address,) = call("cuMemAlloc", size, OUT_OF_MEMORY=shortage, INVALID_VALUE=shortage)
        self._undo.callback(call, "cuMemFree", address)
        return int(address)

    def reserve_stack(self, size: int) -> None:
        refusal = f"{self._gpu} cannot give each thread a stack of {size} bytes"
        limit = cuda.CUlimit.CU_LIMIT_STACK_SIZE
        call("cuCtxSetLimit", limit, size, OUT_OF_MEMORY=refusal, INVALID_VALUE=refusal)

    # Copies go by the kernels' own stream. A plain cuMemcpyHtoD may return with its bytes still
    # on their way, and a non-blocking stream would not wait for them.

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        call("cuMemcpyDtoHAsync", ctypes.addressof(data), address, size, self._stream)
        call("cuStreamSynchronize", self._stream)
        return data.raw

    def write(self, address: int, data: bytes) -> None:
        call("cuMemcpyHtoDAsync", address, data, len(data), self._stream)
        call("cuStreamSynchronize", self._stream)

    def close(self) -> None:
        self._undo.close()
        self._views.clear()

    def _check_lanes(self, lanes: int | None) -> None:
        if lanes not in (None, width := self._gpu["WARP_SIZE"]):
            raise DriverError(
                f"a warp of {self._gpu} has {width} lanes; --lanes {lanes} needs --device cpu"
            )
