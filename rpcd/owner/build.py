"""Saying what to compile, and compiling it to an image that the user keeps."""

import os
import tempfile
from pathlib import Path

from rpcd.driver import Build, DriverError, Format
from rpcd.owner.drivers import find_compiler
from rpcd.owner.formats import identify, is_source_name


def describe(sources: list[str], include_dirs: list[str], defines: list[str]) -> Build:
    """The environment's header directories join the build, for the cache and all drivers."""
    paths = filter(None, map(os.environ.get, ("CPATH", "CPLUS_INCLUDE_PATH")))
    inherited = [directory or "." for path in paths for directory in path.split(":")]
    return Build(sources, include_dirs + inherited, defines)


def build_image(build: Build, arch: str, output: str) -> None:
    """Replace `output` in one step, or leave it as it was. Raises `DriverError`."""
    for source in build.sources:
        if (format := identify(source)) is not Format.SOURCE:
            raise DriverError(f"{source} is {format.value}; give sources whose names end in .cu")
    refusal = DriverError(f"will not replace {output} with an image; give another name to -o")
    exists = os.path.exists(output)
    if exists and (not os.path.isfile(output) or is_source_name(output)):
        raise refusal

    compiler = find_compiler(arch)
    try:
        with tempfile.TemporaryDirectory(prefix=".rpcd-", dir=Path(output).parent) as scratch:
            draft = Path(scratch, "image")
            read = compiler.compile(build, draft)
            if exists and any(os.path.samefile(output, path) for path in read):
                raise refusal
            draft.replace(output)
    except OSError as error:
        raise DriverError(f"cannot write {output}: {error.strerror}; check -o") from error
