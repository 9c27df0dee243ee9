"""Finding NVIDIA's Python bindings, which are optional, and the libraries behind them."""

import importlib
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from rpcd.driver import DriverError

DRIVER = "libcuda.so.1"

INSTALL = "pip install 'gpu-rpcd[cuda]', or 'gpu-rpcd[cuda12]' for a driver before 580"
# Where both are installed, the bindings load the newer.
USE_CUDA_12 = "pip uninstall nvidia-cuda-nvrtc nvidia-nvjitlink && pip install 'gpu-rpcd[cuda12]'"


class Version(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


def version() -> str:
    try:
        found = str(importlib.import_module("cuda.bindings").__version__)
    except ImportError as error:
        raise DriverError(f"cuda-bindings is not installed; {INSTALL}") from error
    if not (12, 9) <= tuple(map(int, found.split(".")[:2])) < (14,):
        raise DriverError(f"cuda-bindings is {found}, not 12.9 or 13; {INSTALL}")
    return found


def load(name: str) -> Any:
    """A module of `cuda.bindings`."""
    version()
    return first_call("cuda-bindings", lambda: importlib.import_module(f"cuda.bindings.{name}"))


def first_call(library: str, call: Callable[[], Any]) -> Any:
    """The bindings look for a library when it is first called."""
    try:
        return call()
    except Exception as error:  # What they raise differs from release to release.
        cause = re.split("\n|: No such file", str(error))[0]  # Then it lists where it looked.
        raise DriverError(f"cannot load {library} ({cause}); {INSTALL}") from error
