"""The driver. Every job makes one, so nothing of NVIDIA's is loaded until it is needed."""

import ctypes
import functools
import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rpcd.driver import Compiler, Context, Driver, DriverError, Finding, Format
from rpcd_cuda import bindings
from rpcd_cuda.bindings import DRIVER

if TYPE_CHECKING:
    from rpcd_cuda.gpu import Gpu


class CudaDriver(Driver):
    formats = frozenset({Format.PTX, Format.CUBIN, Format.FATBIN})
    absence = f"no NVIDIA driver was found ({DRIVER}); install one, or give the container GPUs"

    def devices(self) -> list[str]:
        return list(self._gpus)

    def open(self, device: str) -> Context:
        if device not in self._gpus:
            raise DriverError(f"there is no device {device}; check CUDA_VISIBLE_DEVICES")
        from rpcd_cuda.context import CudaContext

        return CudaContext(self._gpus[device])

    def compiler(self, arch: str) -> Compiler | None:
        if arch == "native":
            return next((gpu.compiler() for gpu in self._gpus.values()), None)
        if not re.fullmatch("sm_[0-9]+[a-z]?", arch):
            return None
        from rpcd_cuda.compiler import CubinCompiler

        return CubinCompiler(arch)

    def examine(self) -> Iterator[Finding]:
        yield (found := _finding("driver", self._describe))
        gpus = {} if found.is_problem else self._gpus
        from rpcd_cuda import linker, nvrtc

        for subject, look in (
            ("bindings", lambda: f"cuda-bindings {bindings.version()}"),
            ("compiler", lambda: f"NVRTC {nvrtc.version()}"),
            ("linker", lambda: f"nvJitLink {linker.version()}"),
        ):
            # On a machine with no GPU these serve only `rpcd build`.
            yield _finding(subject, look, needed=bool(gpus) or found.is_problem)
        for name, gpu in gpus.items():
            yield _finding(name, gpu.describe)

    @functools.cached_property
    def _gpus(self) -> dict[str, "Gpu"]:
        return _find_gpus()

    def _describe(self) -> str:
        if not self._gpus:
            return self.absence
        from rpcd_cuda import api

        return f"for CUDA {api.version()}"


def _finding(subject: str, look: Callable[[], str], needed: bool = True) -> Finding:
    try:
        return Finding(subject, look())
    except DriverError as error:
        return Finding(subject, str(error), is_problem=needed)


def _find_gpus() -> dict[str, "Gpu"]:
    try:
        ctypes.CDLL(DRIVER)
    except OSError as error:
        if str(error).startswith(f"{DRIVER}: cannot open shared object file: No such file"):
            return {}
        raise DriverError(
            f"cannot load the NVIDIA driver ({error}); install it again, or use --device cpu"
        ) from error

    # Loading a kernel on first use waits for those that are running, which may be waiting for us.
    os.environ["CUDA_MODULE_LOADING"] = "EAGER"
    from rpcd_cuda.gpu import list_gpus

    return {gpu.uuid: gpu for gpu in list_gpus()}
