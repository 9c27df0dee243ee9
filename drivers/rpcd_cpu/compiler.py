"""Compiling CUDA sources with the host's C++ compiler."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rpcd.driver import Build, CompileError, Compiler, DriverError, include_dir

RUNTIME = Path(__file__).with_name("runtime")

_FLAGS = (
    "-std=c++17",
    "-O2",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fno-exceptions",  # Device code has none.
    "-fno-strict-aliasing",  # CUDA code puns types freely.
    "-fstack-clash-protection",  # so that no frame steps over a fiber's guard page
    "-fno-omit-frame-pointer",  # __activemask tells lanes apart by their callers.
    "-fno-optimize-sibling-calls",
    "-fsanitize=return",  # A missing return would otherwise run into the next function.
    "-fsanitize-undefined-trap-on-error",
    "-U_FORTIFY_SOURCE",  # It can make printf a macro.
    "-Wformat",
    *(["-mcmodel=medium"] if os.uname().machine == "x86_64" else []),  # for globals over 2 GiB
)

# Merging branches that are alike would put their lanes in one __activemask. nvcc keeps them apart.
_KEEP_BRANCHES_GCC = ("-fno-crossjumping", "-fno-tree-tail-merge")
_KEEP_BRANCHES_CLANG = (
    *("-mllvm", "-enable-tail-merge=false"),
    *("-mllvm", "-hoist-common-insts=false"),
    *("-mllvm", "-sink-common-insts=false"),
)

# With `defs`, a function that this device lacks is an error now and not at run time.
_LINK_FLAGS = ("-shared", "-pthread", "-Wl,-z,defs", "-Wl,-Bsymbolic", "-Wl,--as-needed")

# A build lists these directories itself. Left set, they would count as the system's, untracked.
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH")


class HostCompiler(Compiler):
    def __init__(self, lanes: int | None) -> None:
        self._command = _find_compiler()
        self._flags = [*_FLAGS, *(["-DRPCD_WIDE_MASKS"] if lanes == 64 else [])]

    def version(self) -> str:
        return self._run("a test", "--version").partition("\n")[0]

    def fingerprint(self) -> str:
        program = os.stat(self._command[0])
        facts = [self._command, program.st_size, program.st_mtime_ns, os.uname().machine]
        facts += [self._flags, include_dir(), os.environ.get("LIBRARY_PATH")]
        facts += [file.read_bytes() for file in (Path(__file__), *sorted(RUNTIME.iterdir()))]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def compile(self, build: Build, output: Path) -> list[str]:
        options = ["-x", "c++", "-include", str(RUNTIME / "device.h"), "-MMD", "-MT", "image"]
        options += [f"-I{_unambiguous(path)}" for path in (*build.include_dirs, str(include_dir()))]
        options += [f"-D{define}" for define in build.defines]
        options += _KEEP_BRANCHES_CLANG if "clang" in self.version() else _KEEP_BRANCHES_GCC

        with tempfile.TemporaryDirectory(prefix="rpcd-") as scratch:
            objects = [Path(scratch, f"{index}.o") for index in range(len(build.sources) + 1)]
            for source, target in zip(build.sources, objects, strict=False):
                _warn(self._run(source, "-c", *options, _unambiguous(source), "-o", target))
            self._run("the CPU runtime", "-c", RUNTIME / "runtime.cpp", "-o", objects[-1])
            whole = ", ".join(build.sources)
            _warn(self._run(whole, *_LINK_FLAGS, *objects, "-o", output.absolute()))
            return [path for o in objects[:-1] for path in _prerequisites(o.with_suffix(".d"))]

    def _run(self, what: str, *arguments: str | Path) -> str:
        try:
            done = subprocess.run(
                [*self._command, *self._flags, *arguments],
                env={name: text for name, text in os.environ.items() if name not in _SEARCH_PATHS},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise DriverError(f"cannot run {self._command[0]}: {error.strerror}") from error
        report = done.stdout.decode(errors="replace")
        if done.returncode:
            report = report.rstrip() or f"{self._command[0]} gave status {done.returncode}"
            raise CompileError(f"{what} did not compile for the CPU device:\n{report}")
        return report


def _warn(warnings: str) -> None:
    print(warnings, end="", file=sys.stderr, flush=True)


def _find_compiler() -> list[str]:
    try:
        named = shlex.split(os.environ.get("CXX", ""))
    except ValueError as error:
        raise DriverError(f"cannot make sense of CXX: {error}") from error
    for name in named[:1] or ("c++", "g++", "clang++"):
        if path := shutil.which(name):
            return [path, *named[1:]]
    if named:
        raise DriverError(f"no C++ compiler: CXX names {named[0]}, which is not there; unset it")
    raise DriverError("no C++ compiler for the CPU device; install g++, or name one in CXX")


def _unambiguous(path: str) -> str:
    """Keep a compiler from taking a path for an option, a response file or a sysroot."""
    return f"./{path}" if path.startswith(("-", "@", "=")) else path


def _prerequisites(depfile: Path) -> list[str]:
    rule = os.fsdecode(depfile.read_bytes()).removeprefix("image:").replace("\\\n", " ")
    words = re.findall(r"(?:\\[ \t]|[^ \t\n])+", rule)
    return [re.sub(r"\\([ \t#:])", r"\1", word).replace("$$", "$") for word in words]
