"""Telling what kind of program a file is."""

import codecs
import os
import re
import stat

from rpcd.driver import DriverError, Format

_ELF_MACHINES = {190: Format.CUBIN, 224: Format.AMDGPU}
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_PTX_VERSION = re.compile(rb"^\s*\.version\s+\d+\.\d+", re.MULTILINE)


def is_source_name(path: str) -> bool:
    return path.lower().endswith(".cu")


def identify(path: str) -> Format:
    """A source is known by its name, and an image by what it holds."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise DriverError(f"{path} is not a regular file; name a .cu source or an image")
        with open(path, "rb") as file:
            head = file.read(1 << 16)
    except OSError as error:
        raise DriverError(f"cannot read {path}: {error.strerror}; check the path") from error

    if head.startswith(b"\x7fELF"):
        return _ELF_MACHINES.get(int.from_bytes(head[18:20], "little"), Format.HOST)
    if head.startswith(_FATBIN_MAGIC):
        return Format.FATBIN
    if is_source_name(path):
        return Format.SOURCE
    if _PTX_VERSION.search(head.removeprefix(codecs.BOM_UTF8)):
        return Format.PTX
    raise DriverError(
        f"{path} is not a program; give a source whose name ends in .cu, or an image such as "
        "`rpcd build` makes"
    )
