"""Calling the CUDA driver API, and saying what its errors mean."""

import ctypes
from collections.abc import Mapping
from typing import Any

from rpcd.driver import DeviceAbort, DeviceFault, DriverError
from rpcd_cuda import bindings
from rpcd_cuda.bindings import Version

cuda = bindings.load("driver")

_FIND_IT = "compute-sanitizer, or --device cpu, may say where"
_OTHERWISE = "CUDA failed; check nvidia-smi, and run `rpcd doctor`"
_HARDWARE = "see `nvidia-smi -q`, and reset the GPU"

# What a kernel did. After any of these only the end of the process frees the context.
_FAULTS = {
    "ASSERT": "an assertion failed",
    "ILLEGAL_ADDRESS": f"it used a bad address; {_FIND_IT}",
    "MISALIGNED_ADDRESS": f"it used a misaligned address; {_FIND_IT}",
    "INVALID_ADDRESS_SPACE": f"it used an address in the wrong kind of memory; {_FIND_IT}",
    "HARDWARE_STACK_ERROR": "it overflowed or damaged its stack; raise LIBOMPTARGET_STACK_SIZE",
    "ILLEGAL_INSTRUCTION": f"it ran a trap or an illegal instruction; {_FIND_IT}",
    "INVALID_PC": f"it jumped to a bad address; {_FIND_IT}",
    "LAUNCH_FAILED": f"it ran a trap, or raised an exception; {_FIND_IT}",
    "LAUNCH_TIMEOUT": "the display's watchdog ended it; use a GPU that drives no display",
    "TENSOR_MEMORY_LEAK": "it ended without freeing its tensor memory",
    "CONTAINED": f"it made a bad access to another GPU, or the hardware failed; {_HARDWARE}",
    "ECC_UNCORRECTABLE": f"the GPU's memory failed; {_HARDWARE}",
    "NVLINK_UNCORRECTABLE": f"an NVLink failed; {_HARDWARE}",
    "MPS_CLIENT_TERMINATED": "the MPS server ended it",
}

# The machine's troubles, which mean the same whichever call meets them.
_TROUBLES = {
    "NO_DEVICE": "the NVIDIA driver sees no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi, "
    "or use --device cpu",
    "STUB_LIBRARY": "libcuda.so.1 is the CUDA toolkit's stub; take `stubs` out of LD_LIBRARY_PATH, "
    "or use --device cpu",
    "SYSTEM_DRIVER_MISMATCH": "libcuda.so.1 and the kernel module are of different releases; "
    "reboot if the driver was upgraded",
    "COMPAT_NOT_SUPPORTED_ON_DEVICE": "this GPU cannot use CUDA's forward compatibility; take "
    "`compat` out of LD_LIBRARY_PATH, or upgrade the driver",
    "SYSTEM_NOT_READY": "the system is not ready for CUDA; start nvidia-fabricmanager",
    "DEVICE_NOT_LICENSED": "this virtual GPU has no licence; see `nvidia-smi -q`",
    "MPS_CONNECTION_FAILED": "the MPS daemon does not answer; check CUDA_MPS_PIPE_DIRECTORY",
    "OUT_OF_MEMORY": "the GPU is out of memory; nvidia-smi shows who holds it",
}


class CudaError(DriverError):
    def __init__(self, function: str, name: str, meanings: Mapping[str, str]) -> None:
        self.name = name.removeprefix("CUDA_ERROR_")
        meaning = (_FAULTS | _TROUBLES | dict(meanings)).get(self.name, _OTHERWISE)
        # CUDA's own name for it, which is what one searches for, goes before the remedy.
        cause, semicolon, remedy = meaning.partition("; ")
        super().__init__(f"{cause} ({function}: {name}){semicolon}{remedy}")

    def as_fault(self) -> DeviceFault:
        """What it means if a kernel was running."""
        if self.name == "ASSERT":
            return DeviceAbort(_FAULTS["ASSERT"])  # The driver has printed which.
        return DeviceFault(str(self))

    @property
    def is_fault(self) -> bool:
        return self.name in _FAULTS


def version() -> Version:
    """The newest CUDA that the driver supports. The bindings can reach only a driver that works."""
    number = ctypes.c_int()
    if error := ctypes.CDLL(bindings.DRIVER).cuDriverGetVersion(ctypes.byref(number)):
        raise CudaError("cuDriverGetVersion", cuda.CUresult(error).name, {})
    return Version(number.value // 1000, number.value % 1000 // 10)


def call(function: str, *arguments: object, **meanings: str) -> list[Any]:
    """The function's results. `meanings` has the cause and remedy of errors, by their names."""
    try:
        error, *results = getattr(cuda, function)(*arguments)
    except (KeyError, ValueError) as unknown:  # The driver is newer than the bindings.
        raise CudaError(function, f"unknown error, {unknown}", {}) from unknown
    if error != cuda.CUresult.CUDA_SUCCESS:
        raise CudaError(function, error.name, meanings)
    return list(results)


def attempt(function: str, *arguments: object, unless: str) -> list[Any] | None:
    """As `call`, but None for the error `unless`."""
    try:
        return call(function, *arguments)
    except CudaError as error:
        if error.name != unless:
            raise
        return None
