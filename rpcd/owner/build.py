"""Saying what to compile, and compiling it to an image that the user keeps."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rpcd.driver import Build, DriverError, Format
from rpcd.owner.drivers import find_compiler
from rpcd.owner.formats import identify, is_source_name


def describe(sources: list[str], include_dirs: list[str], defines: list[str]) -> Build:
    """The environment's header directories join the build, for the cache and all drivers."""
    paths = filter(None, map(os.environ.get, ("CPATH", "CPLUS_INCLUDE_PATH")))
    inherited = [directory or "." for path in paths for directory in path.split(":")]
    return Build(sources, include_dirs + inherited, defines)


def build_image(build: Build, arch: str | None, output: str, depfile: str | None) -> None:
    """Replace each output in one step, or leave both as they were. Raises `DriverError`."""
    for source in build.sources:
        if not is_source_name(source) or identify(source) is not Format.SOURCE:
            raise DriverError(f"{source} is not a source; give sources whose names end in .cu")
    outputs = {"-o": output} | ({"--depfile": depfile} if depfile else {})
    if len(set(map(os.path.realpath, outputs.values()))) < len(outputs):
        raise DriverError(f"-o and --depfile both name {output}; give two names")
    _check_outputs(outputs, build.sources)

    compiler = find_compiler(arch)
    with contextlib.ExitStack() as stack:
        drafts = {flag: stack.enter_context(_draft(flag, path)) for flag, path in outputs.items()}
        read = compiler.compile(build, drafts["-o"])
        _check_outputs(outputs, read)
        if depfile:
            drafts["--depfile"].write_bytes(os.fsencode(_make_rules(output, build.sources, read)))


def _check_outputs(outputs: dict[str, str], inputs: Sequence[str]) -> None:
    for flag, path in outputs.items():
        if is_source_name(path) or path.lower().endswith(".ptx"):
            raise DriverError(f"{path} is a name for a source or PTX; give another to {flag}")
        if os.path.exists(path) and (
            not os.path.isfile(path) or any(os.path.samefile(path, input) for input in inputs)
        ):
            raise DriverError(f"will not replace {path}; give another name to {flag}")


@contextlib.contextmanager
def _draft(flag: str, path: str) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if all goes well."""
    try:
        with tempfile.TemporaryDirectory(prefix=".rpcd-", dir=Path(path).parent) as scratch:
            yield Path(scratch, "draft")
            Path(scratch, "draft").replace(path)
    except OSError as error:
        raise DriverError(f"cannot write {path}: {error.strerror}; check {flag}") from error


def _make_rules(target: str, sources: Sequence[str], read: Sequence[str]) -> str:
    """As `cc -MD -MP` writes them: a header has an empty rule, so that it may be deleted."""
    read = list(dict.fromkeys(read))
    rule = " \\\n  ".join([f"{_make_word(target)}:", *map(_make_word, read)])
    headers = [f"{_make_word(path)}:" for path in read if path not in sources]
    return "\n".join([rule, *headers, ""])


def _make_word(path: str) -> str:
    if "\n" in path:
        raise DriverError(f"a depfile cannot name {path!r}; take the line break out of the name")
    return re.sub(r"(\\*)([ \t#:])", r"\1\1\\\2", path).replace("$", "$$")
