"""Looking into a shared object before any of its code runs."""

import os
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from rpcd.driver import DriverError

_MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64"}


class Exports(NamedTuple):
    functions: set[str]
    variables: dict[str, int]  # their sizes


def read_exports(path: Path) -> Exports:
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            _check(path, elf, os.fstat(file.fileno()).st_size)
            symbols = [
                symbol
                for table in elf.iter_sections("SHT_DYNSYM")
                if isinstance(table, SymbolTableSection)
                for symbol in table.iter_symbols()
                if symbol["st_shndx"] != "SHN_UNDEF"
            ]
    except (ELFError, OSError, OverflowError, ValueError) as error:
        raise DriverError(f"{path} is damaged ({error}); build it again") from error
    return Exports(
        {s.name for s in symbols if s["st_info"]["type"] == "STT_FUNC"},
        {s.name: s["st_size"] for s in symbols if s["st_info"]["type"] == "STT_OBJECT"},
    )


def _check(path: Path, elf: ELFFile, size: int) -> None:
    machine = os.uname().machine
    if elf["e_machine"] != _MACHINES.get(machine):
        raise DriverError(f"{path} is for {elf.get_machine_arch()}; build it again for {machine}")
    if elf["e_type"] != "ET_DYN":
        raise DriverError(f"{path} is not a shared object; link it with -shared -fPIC")
    # The dynamic linker would map what is missing, and die of SIGBUS.
    if any(segment["p_offset"] + segment["p_filesz"] > size for segment in elf.iter_segments()):
        raise ELFError("it is cut short")
