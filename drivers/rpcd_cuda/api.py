"""Calling the CUDA driver API, and saying what its errors mean."""

from collections.abc import Mapping
from typing import Any

from rpcd.driver import DeviceAbort, DeviceFault, DriverError
from rpcd_cuda import bindings
from rpcd_cuda.bindings import Version

cuda = bindings.load("driver")

_FIND_IT = "compute-sanitizer, or --device cpu, may say where"
_HARDWARE = "see `nvidia-smi -q`, and reset the GPU"

# What a kernel did. After any of these only the end of the process frees the context.
_FAULTS = {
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


def version() -> Version:
    """The newest CUDA that the driver supports."""
    (number,) = bindings.first_call("the NVIDIA driver", lambda: call("cuDriverGetVersion"))
    return Version(number // 1000, number % 1000 // 10)


def call(function: str, *arguments: object, **meanings: str) -> list[Any]:
    """The function's results. `meanings` has the cause and remedy of errors, by their names."""
    error, *results = getattr(cuda, function)(*arguments)
    check(function, error, meanings)
    return list(results)


def attempt(function: str, *arguments: object, unless: str) -> list[Any] | None:
    """As `call`, but None for the error `unless`."""
    error, *results = getattr(cuda, function)(*arguments)
    if _name(error) == unless:
        return None
    check(function, error, {})
    return list(results)


def check(function: str, error: Any, meanings: Mapping[str, str]) -> None:
    name = _name(error)
    if name == "CUDA_SUCCESS":
        return
    if name == "ASSERT":  # The driver has printed it.
        raise DeviceAbort("an assertion failed")
    if name in _FAULTS:
        raise DeviceFault(_tagged(_FAULTS[name], error.name))
    meaning = meanings.get(name) or _TROUBLES.get(name)
    meaning = meaning or "CUDA failed; check nvidia-smi, and run `rpcd doctor`"
    raise DriverError(_tagged(meaning, f"{function}: {error.name}"))


def _name(error: Any) -> str:
    return str(error.name).removeprefix("CUDA_ERROR_")


def _tagged(meaning: str, tag: str) -> str:
    """CUDA's own name for an error, which is what one searches for, goes before the remedy."""
    cause, semicolon, remedy = meaning.partition("; ")
    return f"{cause} ({tag}){semicolon}{remedy}"
