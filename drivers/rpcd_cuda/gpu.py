"""The machine's GPUs, and what can be learnt of one without a context."""

import uuid

from rpcd.driver import Compiler, DriverError
from rpcd_cuda import api, bindings, nvrtc
from rpcd_cuda.api import call, cuda
from rpcd_cuda.compiler import CubinCompiler

_FIRST_DRIVERS = {12: 525, 13: 580}  # for each major release of CUDA


def list_gpus() -> list["Gpu"]:
    """In the order of CUDA_VISIBLE_DEVICES. With none, `cuInit` fails."""
    if (version := api.version()).major < 12:
        raise DriverError(
            f"the NVIDIA driver is too old: it is for CUDA {version}, and rpcd needs 12; "
            f"upgrade it to {_FIRST_DRIVERS[12]} or later, or use --device cpu"
        )
    call("cuInit", 0)
    return [Gpu(ordinal) for ordinal in range(*call("cuDeviceGetCount"))]


class Gpu:
    def __init__(self, ordinal: int) -> None:
        (self.handle,) = call("cuDeviceGet", ordinal)
        # Only the second version tells MIG instances apart. Bindings 13 have no other.
        (identity,) = call(
            "cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid",
            self.handle,
        )
        self.uuid = f"GPU-{uuid.UUID(bytes=bytes(identity.bytes))}"
        self.model = call("cuDeviceGetName", 256, self.handle)[0].partition(b"\0")[0].decode()
        self.arch = f"sm_{self['COMPUTE_CAPABILITY_MAJOR']}{self['COMPUTE_CAPABILITY_MINOR']}"

    def __getitem__(self, attribute: str) -> int:
        key = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}")
        return int(*call("cuDeviceGetAttribute", key, self.handle))

    def __str__(self) -> str:
        return f"{self.model} ({self.arch})"

    def describe(self) -> str:
        (memory,) = call("cuDeviceTotalMem", self.handle)
        facts = [str(self), f"{memory / 2**30:.1f} GiB"]
        if self["KERNEL_EXEC_TIMEOUT"]:
            facts.append("a watchdog ends long kernels, and waiting for the host counts")
        if self.is_in_mode("EXCLUSIVE_PROCESS"):
            facts.append("in exclusive mode, so one job at a time")
        return ", ".join(facts)

    def is_in_mode(self, mode: str) -> bool:
        return self["COMPUTE_MODE"] == int(getattr(cuda.CUcomputemode, f"CU_COMPUTEMODE_{mode}"))

    def compiler(self) -> Compiler:
        """Cubins run on any driver of their compiler's major release, or a later one."""
        driver, compiler = api.version(), nvrtc.version()
        if driver.major < compiler.major:
            raise DriverError(
                f"the NVIDIA driver is too old: it is for CUDA {driver}, and NVRTC is {compiler}; "
                f"upgrade it to {_FIRST_DRIVERS.get(compiler.major, 'the newest')} or later, "
                f"or {bindings.USE_CUDA_12}"
            )
        return CubinCompiler(self.arch)
