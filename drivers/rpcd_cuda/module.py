"""From a file of PTX, a cubin or a fatbin to a loaded module."""

import codecs
import ctypes
import io
import struct
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from rpcd.driver import DriverError
from rpcd_cuda import api, fatbin
from rpcd_cuda.api import CudaError, call, cuda
from rpcd_cuda.gpu import Gpu

_LOG_SIZE = 8192


def read_image(path: Path) -> bytes:
    """CUDA is not told an image's length, and would read past the end of one that is cut short."""
    content = path.read_bytes()
    try:
        is_whole = _claimed_size(content) <= len(content)
    except (ELFError, OverflowError, ValueError, struct.error):
        is_whole = False
    if not is_whole:
        raise DriverError(f"{path} is damaged or cut short; build it again")
    return content.removeprefix(codecs.BOM_UTF8)


def load_module(content: bytes, path: Path, gpu: Gpu) -> Any:
    log = bytearray(_LOG_SIZE)
    options = {
        cuda.CUjit_option.CU_JIT_ERROR_LOG_BUFFER: log,
        cuda.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: len(log),
    }
    text = ctypes.create_string_buffer(content)  # PTX ends at a NUL.

    driver = f"the driver, which is for CUDA {api.version()}"
    rebuild = f"build a cubin for {gpu.arch}"
    no_jit = f"the driver cannot compile the PTX in {path} here; {rebuild}"
    meanings = {
        "NO_BINARY_FOR_GPU": f"{path} has no code for {gpu}; {rebuild}, as `rpcd build` does",
        "UNSUPPORTED_PTX_VERSION": f"the PTX in {path} is newer than {driver}; "
        f"{rebuild}, or upgrade the driver",
        "INVALID_PTX": f"the PTX in {path} did not compile for {gpu}; "
        f"build it again for {gpu.arch}, with every function defined",
        "INVALID_IMAGE": f"{path} is damaged, or newer than {driver}; "
        "build it again, or upgrade the driver",
        "JIT_COMPILER_NOT_FOUND": no_jit,
        "JIT_COMPILATION_DISABLED": no_jit,
    }
    meanings["INVALID_SOURCE"] = meanings["INVALID_IMAGE"]
    try:
        settings = len(options), list(options), list(options.values())
        return call("cuModuleLoadDataEx", ctypes.addressof(text), *settings, **meanings)[0]
    except CudaError as refusal:
        report = log.partition(b"\0")[0].decode(errors="replace").strip()
        raise DriverError(f"{refusal}\n{report}".strip()) from refusal


def _claimed_size(content: bytes) -> int:
    if content.startswith(fatbin.MAGIC):
        return fatbin.claimed_size(content)
    if not content.startswith(b"\x7fELF"):
        return 0
    elf = ELFFile(io.BytesIO(content))
    if not elf["e_shoff"]:
        raise ELFError("it has no sections")
    # Sections cannot tell: some of NVIDIA's own kinds have a size and take no room in the file.
    return max(
        int(elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]),
        int(elf["e_phoff"] + elf["e_phnum"] * elf["e_phentsize"]),
    )
