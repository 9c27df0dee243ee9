"""Linking with nvJitLink, which needs neither a GPU nor a driver."""

import os
from collections.abc import Sequence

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
        return Outcome(bytes(cubin), "", [])
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(handle) + 1)
        nvjitlink.get_error_log(handle, log)
        return Outcome(None, log.rstrip(b"\0").decode(errors="replace") or str(error), [])
    finally:
        nvjitlink.destroy(handle)
