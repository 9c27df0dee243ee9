"""Linking with nvJitLink, which needs neither a GPU nor a driver."""

import os
from collections.abc import Sequence
from typing import Any

from rpcd.driver import DriverError
from rpcd_cuda import bindings, nvrtc
from rpcd_cuda.bindings import Version
from rpcd_cuda.nvrtc import Outcome


def version() -> Version:
    found = Version(*bindings.first_call("nvJitLink", bindings.load("nvjitlink").version))
    if found < nvrtc.version():
        raise DriverError(
            f"nvJitLink is {found}, and cannot link what NVRTC {nvrtc.version()} compiles; "
            "install both of one release"
        )
    return found


def run(units: Sequence[tuple[str, bytes]], options: Sequence[str]) -> Outcome:
    """Link named pieces of LTO IR into a cubin that is as good as one source's."""
    version()
    nvjitlink = bindings.load("nvjitlink")
    options = [*options, "-lto", "-no-cache"]
    handle = nvjitlink.create(len(options), options)
    try:
        for name, code in units:
            label = os.fsencode(name).decode(errors="replace")
            nvjitlink.add_data(handle, nvjitlink.InputType.LTOIR, code, len(code), label)
        nvjitlink.complete(handle)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(handle))
        nvjitlink.get_linked_cubin(handle, cubin)
        lines = _log(nvjitlink, handle, "info").splitlines(keepends=True)
        warnings = "".join(line for line in lines if "warning" in line)
        # The linker would go on with a variable of its own making.
        return Outcome(None if "Unresolved extern" in warnings else bytes(cubin), warnings, [])
    except nvjitlink.nvJitLinkError as error:
        return Outcome(None, _log(nvjitlink, handle, "error") or str(error), [])
    finally:
        nvjitlink.destroy(handle)


def _log(nvjitlink: Any, handle: int, kind: str) -> str:
    log = bytearray(getattr(nvjitlink, f"get_{kind}_log_size")(handle) + 1)
    getattr(nvjitlink, f"get_{kind}_log")(handle, log)
    return log.rstrip(b"\0").decode(errors="replace")
