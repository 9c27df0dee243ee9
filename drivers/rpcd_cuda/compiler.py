"""Compiling CUDA sources to a cubin. PTX would need a driver as new as the compiler."""

import codecs
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Literal, TypeVar

from rpcd.driver import Build, CompileError, Compiler, DriverError, include_dir
from rpcd_cuda import bindings, linker, nvrtc
from rpcd_cuda.nvrtc import Outcome

_T = TypeVar("_T")

_START = Path(__file__).with_name("start.h")
_NO_LIBRARY = (
    "For a GPU there is no host code, and of the standard library only assert.h, math.h, stddef.h, "
    "stdint.h and stdio.h. Name other headers' directories with -I."
)
_NO_MAIN = re.compile(r"Unresolved extern function '?rpcd_main\b")

_FLAGS = (
    "-std=c++17",
    "-default-device",  # As on the CPU device, what has no qualifier is the device's.
    "--diag-error=20044",  # It would make up an extern variable that nobody defines.
    f"--pre-include={_START}",
)
_WITH_START = "-D__RPCD_START"


class CubinCompiler(Compiler):
    def __init__(self, arch: str) -> None:
        self._arch = arch
        self._version = nvrtc.version()
        known, wanted = nvrtc.architectures(), int(re.sub(r"\D", "", arch))
        if wanted not in known:
            remedy = "it has " + ", ".join(f"sm_{number}" for number in known)
            if wanted > max(known):
                remedy += ", and a newer NVRTC may have more"
            elif wanted < min(known) and self._version.major > 12:
                remedy += f"; for sm_50 and later, {bindings.USE_CUDA_12}"
            raise DriverError(f"NVRTC {self._version} cannot build for {arch}; {remedy}")

    def fingerprint(self) -> str:
        facts = [self._arch, self._version, include_dir()]
        facts += [file.read_bytes() for file in (Path(__file__), Path(nvrtc.__file__), _START)]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def compile(self, build: Build, output: Path) -> list[str]:
        work = self._compile_one if len(build.sources) == 1 else self._compile_and_link
        cubin, headers = _interruptibly(lambda: work(build))
        output.write_bytes(cubin)
        return [path for path in (*build.sources, *headers) if path != str(_START)]

    def _compile_one(self, build: Build) -> tuple[bytes, list[str]]:
        (source,) = build.sources
        outcome = _as_program_if_it_is(
            lambda: self._run(build, source, "CUBIN", _WITH_START),
            lambda: self._run(build, source, "CUBIN"),
        )
        return self._accept(outcome, source), outcome.headers

    def _compile_and_link(self, build: Build) -> tuple[bytes, list[str]]:
        units, headers = [], []
        for source in build.sources:
            outcome = self._run(build, source, "LTOIR", "-dlto")
            units.append((source, self._accept(outcome, source)))
            headers += outcome.headers
        outcome = self._run(build, os.devnull, "LTOIR", "-dlto", _WITH_START)
        start = _START.name, self._accept(outcome, "the start kernel")

        options = [f"-arch={self._arch}", "-lineinfo"]
        outcome = _as_program_if_it_is(
            lambda: linker.run([*units, start], options), lambda: linker.run(units, options)
        )
        return self._accept(outcome, ", ".join(build.sources)), headers

    def _run(
        self, build: Build, source: str, product: Literal["CUBIN", "LTOIR"], *more: str
    ) -> Outcome:
        directories = [*build.include_dirs, include_dir(), include_dir() / "nvrtc"]
        options = [f"-arch={self._arch}", *_FLAGS, *more]
        options += [f"--include-path={directory}" for directory in directories]
        options += [f"--define-macro={define}" for define in build.defines]
        # Other compilers read past a byte order mark and a NUL, and take any line ending.
        text = _read(source).removeprefix(codecs.BOM_UTF8).replace(b"\0", b" ")
        text = re.sub(rb"\r\n?", b"\n", text)

        outcome = nvrtc.run(text, source, [*options, "-lineinfo"], product)
        # NVRTC puts names in its line information as they are, and then cannot read it.
        if any('"' in path for path in (source, *outcome.headers)):
            return nvrtc.run(text, source, options, product)
        return outcome

    def _accept(self, outcome: Outcome, what: str) -> bytes:
        if outcome.code is not None:
            print(outcome.log, end="", file=sys.stderr, flush=True)
            return outcome.code
        for header in outcome.headers:
            if _read(header).startswith(codecs.BOM_UTF8):
                raise CompileError(
                    f"{header} starts with a byte order mark, which NVRTC cannot read in a header; "
                    "save it as plain UTF-8"
                )
        report = outcome.log.rstrip()
        if "cannot open source file" in report:
            report += f"\n{_NO_LIBRARY}"
        raise CompileError(f"{what} did not compile for {self._arch}:\n{report}")


def _interruptibly(work: Callable[[], _T]) -> _T:
    """NVIDIA's compilers run inside this process, and would keep Python from handling Ctrl-C."""
    result: Future[_T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="rpcd compiler", daemon=True).start()
    return result.result()


def _as_program_if_it_is(program: Callable[[], Outcome], kernels: Callable[[], Outcome]) -> Outcome:
    """Only the compiler can tell whether `rpcd_main` is defined, and only by missing it."""
    outcome = program()
    return kernels() if outcome.code is None and _NO_MAIN.search(outcome.log) else outcome


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise DriverError(f"cannot read {path}: {error.strerror}; check the path") from error
