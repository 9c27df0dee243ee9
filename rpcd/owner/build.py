"""Compiling sources to an image that the user keeps."""

import os
import tempfile
from pathlib import Path

from rpcd.driver import Build, DriverError, Format
from rpcd.owner.drivers import find_compiler
from rpcd.owner.formats import identify


def build_image(build: Build, arch: str, output: str) -> None:
    """Replace `output` in one step, or leave it as it was. Raises `DriverError`."""
    for source in build.sources:
        if (format := identify(source)) is not Format.SOURCE:
            raise DriverError(f"{source} is {format.value}; give sources whose names end in .cu")
    if os.path.exists(output) and (not os.path.isfile(output) or output.lower().endswith(".cu")):
        raise DriverError(f"will not replace {output} with an image; give another name to -o")

    compiler = find_compiler(arch)
    try:
        with tempfile.TemporaryDirectory(prefix=".rpcd-", dir=Path(output).parent) as scratch:
            draft = Path(scratch, "image")
            compiler.compile(build, draft)
            draft.replace(output)
    except OSError as error:
        raise DriverError(f"cannot write {output}: {error.strerror}; check -o") from error
