"""`rpcd build`, and the compile cache."""

import os
import time
from pathlib import Path

import pytest

from rpcd.driver import Build, Compiler
from rpcd.owner import cache
from tests.support.command import EXAMPLES, message


def test_several_sources_make_one_image_that_needs_no_compiler(rpcd):
    (rpcd.directory / "my headers").mkdir()
    (rpcd.directory / "my headers" / "say.h").write_text("__device__ void say(int);")
    (rpcd.directory / "-say.cu").write_text(
        '#include <rpcd.h>\n__device__ void say(int n) { rpcd::printf("%d %s", n, WORD); }'
    )
    (rpcd.directory / "main.cu").write_text(
        "#include <rpcd.h>\n#include <say.h>\n"
        '__device__ int rpcd_main(int argc, char **) { say(argc); return rpcd::puts("") < 0; }'
    )
    options = ["--arch", "cpu", "-o", "image", "-I", "my headers", '-DWORD="a b"']
    built = rpcd("build", *options, "--", "main.cu", "-say.cu")
    assert (built.returncode, built.stdout, built.stderr) == (0, b"", b"")
    result = rpcd("run", "--lanes=64", "image", "x", env={"PATH": "/nonexistent"})
    assert (result.returncode, result.stdout) == (0, b"2 a b\n")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["bad.cu", "--arch=cpu", "-o", "old"], "bad.cu did not compile"),
        (["missing.cu", "--arch=cpu", "-o", "old"], "cannot read missing.cu"),
        ([EXAMPLES / "hello.cu", "--arch=vax", "-o", "old"], "builds for vax"),
        ([EXAMPLES / "hello.cu", "--arch=cpu", "-o", "no/such"], "cannot write no/such"),
        ([EXAMPLES / "hello.cu", "--arch=cpu", "-o", "bad.cu"], "will not replace bad.cu"),
        (["good.cu", "--arch=cpu", "-o", "./good.h"], "will not replace ./good.h"),
    ],
)
def test_a_failed_build_changes_nothing(rpcd, arguments, complaint):
    before = {"bad.cu": "nonsense", "old": "an earlier image"}
    before |= {"good.cu": '#include "good.h"', "good.h": "int kept;"}
    for name, text in before.items():
        (rpcd.directory / name).write_text(text)
    result = rpcd("build", *arguments)
    assert result.returncode == 125
    assert complaint in message(result)
    assert {path.name: path.read_text() for path in rpcd.directory.iterdir()} == before


@pytest.fixture
def run(rpcd):
    """Runs a program that prints N from a header, and gives that and whether it compiled."""
    here = rpcd.directory
    (here / "c++").write_text('#!/bin/sh\ntouch compiled\nexec c++ "$@"\n')
    (here / "c++").chmod(0o755)
    for directory in "first", "se cond$#":
        (here / directory).mkdir()
    (here / "se cond$#" / "n.h").write_text("#define N 1")
    (here / "main.cu").write_text(
        '#include <rpcd.h>\n#include "n.h"\n'
        '__device__ int rpcd_main(int, char **) { return rpcd::printf("%d", N) < 0; }'
    )

    def run(*options, cache=here / "cache"):
        (here / "compiled").unlink(missing_ok=True)
        env = {"CXX": str(here / "c++"), "XDG_CACHE_HOME": str(cache)}
        result = rpcd("run", "-Ifirst", "-Ise cond$#", *options, "main.cu", env=env)
        assert (result.returncode, result.stderr) == (0, b"")
        return int(result.stdout), (here / "compiled").exists()

    return run


def test_the_cache_is_used_until_anything_changes(run, tmp_path):
    assert run() == (1, True)
    assert run("--threads=1", "--heap=1M") == (1, False)

    header = tmp_path / "se cond$#" / "n.h"
    times = header.stat().st_atime_ns, header.stat().st_mtime_ns
    header.write_text("#define N 2")
    os.utime(header, ns=times)
    assert run() == (2, True)

    (tmp_path / "first" / "n.h").write_text("#define N (3 + M)\n#ifndef M\n#define M 0\n#endif")
    assert run() == (3, True)
    assert run("-DM=1") == (4, True)
    assert run() == (3, False)


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_headers_found_through_the_environment_are_tracked(rpcd, variable):
    for value, directory in enumerate(["last", "last", "first"], 1):
        (rpcd.directory / directory).mkdir(exist_ok=True)
        (rpcd.directory / directory / "n.h").write_text(f"#define N {value}")
        result = rpcd.source("return N;", top="#include <n.h>", env={variable: "first:last"})
        assert result.returncode == value


def test_a_damaged_or_useless_cache_costs_only_a_compile(run, tmp_path):
    assert run() == (1, True)
    for is_manifest in True, False:
        (path,) = [p for p in tmp_path.glob("cache/*/*/*") if (p.suffix == ".json") == is_manifest]
        path.write_bytes(path.read_bytes()[:99])
        assert run() == (1, True)
    assert run() == (1, False)
    assert run(cache=tmp_path / "main.cu") == (1, True)


class Copier(Compiler):
    """Its image is its source, a thousand times over."""

    def __init__(self, meanwhile=lambda: None):
        self.meanwhile, self.compiles = meanwhile, 0

    def fingerprint(self):
        return "copier"

    def compile(self, build, output):
        output.write_text(Path(build.sources[0]).read_text() * 1000)
        self.compiles += 1
        self.meanwhile()
        return list(build.sources)


def image_of(compiler, source, **keywords):
    with cache.compiled(compiler, Build([str(source)]), **keywords) as image:
        return image.read_text()[:4]


def test_a_source_saved_during_its_compile_is_not_served_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = tmp_path / "source"
    source.write_text("old.")
    assert image_of(Copier(lambda: source.write_text("new.")), source) == "old."
    assert image_of(Copier(), source) == "new."


def test_the_cache_keeps_to_its_size(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiler = Copier()
    sources = [tmp_path / f"{n:04}" for n in range(9)]
    for source in sources:
        source.write_text(source.name)
    while time.clock_gettime_ns(5) <= sources[-1].stat().st_ctime_ns:  # Too new to be trusted.
        os.sched_yield()
    for source in sources:
        assert image_of(compiler, source, capacity=14_000) == source.name
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("rpcd/images/*")) <= 14_000
    assert image_of(compiler, sources[0]) == "0000"
    assert compiler.compiles == 10
