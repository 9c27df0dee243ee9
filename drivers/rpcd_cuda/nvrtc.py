"""One run of NVRTC, which needs neither a GPU nor a driver."""

import contextlib
import os
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from rpcd.driver import DriverError
from rpcd_cuda import bindings
from rpcd_cuda.bindings import Version

# In the front end's listing: a file is entered. It has no escapes.
_ENTERED = re.compile(rb'^L 1 "(.*)" 1$', re.MULTILINE)


class Outcome(NamedTuple):
    code: bytes | None  # if it compiled
    log: str
    headers: list[str]


def version() -> Version:
    nvrtc = bindings.load("nvrtc")
    found = Version(*bindings.first_call("NVRTC", nvrtc.nvrtcVersion)[1:])
    if found < (12, 9):
        raise DriverError(f"NVRTC is {found}, and rpcd needs 12.9; {bindings.INSTALL}")
    return found


def architectures() -> list[int]:
    return list(_call("nvrtcGetSupportedArchs"))


def run(
    text: bytes, name: str, options: Sequence[str], product: Literal["CUBIN", "LTOIR"]
) -> Outcome:
    nvrtc = bindings.load("nvrtc")
    name = f"./{name}" if name.startswith("-") else name  # Or it is taken for an option.
    with contextlib.ExitStack() as stack:
        program = _call("nvrtcCreateProgram", text, os.fsencode(name), 0, [], [])
        stack.callback(nvrtc.nvrtcDestroyProgram, program)
        listing = stack.enter_context(open(os.memfd_create("rpcd-listing"), "rb"))

        # NVRTC has no documented way to say what it read. Its own cache would start the driver.
        options = [*options, f"-Xcudafe=--list=/proc/self/fd/{listing.fileno()}", "--no-cache"]
        (error,) = nvrtc.nvrtcCompileProgram(program, len(options), list(map(os.fsencode, options)))
        log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        entered = dict.fromkeys(map(os.fsdecode, _ENTERED.findall(listing.read())))
        headers = list(filter(os.path.isfile, entered))  # Others are built in.
        if error != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            return Outcome(None, log or error.name, headers)
        if not entered:  # Its built-in header is always there.
            raise DriverError(
                f"NVRTC {version()} does not list the headers that it reads, so rpcd could not "
                "tell when they change; install a release from 12.9 to 13.5"
            )
        return Outcome(_fetch(program, product), log, headers)


def _fetch(program: Any, what: str) -> bytes:
    content = bytes(_call(f"nvrtcGet{what}Size", program) + 1)  # One byte alone may be shared.
    _call(f"nvrtcGet{what}", program, content)  # The bindings fill it in place.
    return content[:-1]


def _call(function: str, *arguments: object) -> Any:
    error, *results = getattr(bindings.load("nvrtc"), function)(*arguments)
    if int(error):
        raise DriverError(f"NVRTC failed ({function}: {error.name}); {bindings.INSTALL}")
    return results[0] if results else None
