"""`rpcd build`, and the compile cache."""

import codecs
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from rpcd.driver import Build, Compiler, Format
from rpcd.owner import cache
from rpcd.owner.formats import identify
from tests.support.command import EXAMPLES, message
from tests.support.devices import every_device, needs, on_standin, without_a_driver

HELLO = EXAMPLES / "hello.cu"


@every_device
def test_several_sources_make_one_image_that_needs_no_compiler(rpcd, arch):
    (rpcd.directory / "my headers").mkdir()
    (rpcd.directory / "my headers" / "say.h").write_text("__device__ void say(int);")
    (rpcd.directory / "-say.cu").write_text(
        '#include <rpcd.h>\n__device__ void say(int n) { rpcd::printf("%d %s", n, WORD); }'
    )
    (rpcd.directory / "main.cu").write_text(
        "#include <rpcd.h>\n#include <say.h>\n"
        '__device__ int rpcd_main(int argc, char **) { say(argc); return rpcd::puts("") < 0; }'
    )
    options = ["--arch", arch, "-o", "image", "-I", "my headers", '-DWORD="a b"']
    built = rpcd("build", *options, "--", "main.cu", "-say.cu")
    assert (built.returncode, built.stdout, built.stderr) == (0, b"", b"")
    result = rpcd("run", "image", "x", env={"CXX": "/nonexistent"})
    assert (result.returncode, result.stdout) == (0, b"2 a b\n")


@every_device
def test_linked_sources_keep_their_own_statics_and_need_no_main(rpcd, arch):
    for name in "ab":
        (rpcd.directory / f"{name}.cu").write_text(
            f'#include <rpcd.h>\nstatic __device__ void say() {{ rpcd::puts("{name}"); }}\n'
            f"__global__ void {name}() {{ say(); }}"
        )
    assert rpcd("build", "a.cu", "b.cu", "--arch", arch, "-o", "image").returncode == 0
    assert rpcd("run", "--kernel=b", "--kernel=a", "image").stdout == b"b\na\n"
    assert "rpcd_main" in message(rpcd("run", "image"))


@pytest.mark.parametrize("arch", ["cpu", "sm_90"])
@pytest.mark.parametrize(
    ("other", "complaint"), [("", "missing"), ("__device__ int twice() { return 2; }", "twice")]
)
def test_a_link_error_names_the_function(rpcd, arch, other, complaint):
    (rpcd.directory / "a.cu").write_text(
        "__device__ int missing(), x; __device__ int twice() { return 1; }\n"
        "__global__ void k() { x = missing(); }"
    )
    (rpcd.directory / "b.cu").write_text(other)
    result = rpcd("build", "a.cu", "b.cu", "--arch", arch, "-o", "image")
    assert result.returncode == 125
    assert "a.cu, b.cu did not compile" in message(result)
    assert complaint.encode() in result.stderr


@pytest.mark.parametrize("arch", ["cpu", "sm_90"])
@pytest.mark.parametrize("others", [[], ["empty.cu"]])
def test_a_variable_that_nobody_defines_is_an_error(rpcd, arch, others):
    (rpcd.directory / "empty.cu").touch()
    text = "extern __device__ int lost;\n__device__ int rpcd_main(int, char **) { return lost; }\n"
    for ending, status in ("", 125), ("__device__ int lost = 3;", 0):
        (rpcd.directory / "a.cu").write_text(text + ending)
        result = rpcd("build", "a.cu", "--arch", arch, *others, "-o", "image")
        assert (result.returncode, b"lost" in result.stderr) == (status, status != 0)


@every_device
def test_rpcd_main_and_cs_common_headers_need_nothing_else(rpcd, arch):
    names = ["assert.h", "math.h", "stddef.h", "stdint.h", "stdio.h", "cstdio"]
    (rpcd.directory / "empty.cu").touch()
    (rpcd.directory / "a.cu").write_text(
        "".join(f"#include <{name}>\n" for name in names)
        + '__device__ int rpcd_main(int n, char **) { std::printf("hi"); return uint8_t(-n); }'
    )
    assert rpcd("build", "a.cu", "empty.cu", "--arch", arch, "-o", "image").returncode == 0
    for program in "a.cu", "image":
        result = rpcd("run", program)
        assert (result.returncode, result.stdout, result.stderr) == (255, b"hi", b"")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_nvrtc_and_leaves_nothing(rpcd, number, status):
    (rpcd.directory / "k.cu").write_text(
        "".join(f"__global__ void k{n}(double *p) {{ *p = sin(*p); }}\n" for n in range(50_000))
    )
    process = rpcd.start("build", "k.cu", "--arch=sm_90", "-o", "image")
    while len(os.listdir(f"/proc/{process.pid}/task")) == 1:
        assert process.poll() is None
        os.sched_yield()
    process.send_signal(number)
    assert rpcd.finish(process).returncode == status
    assert os.listdir(rpcd.directory) == ["k.cu"]


@needs("make")
@pytest.mark.parametrize("arch", ["cpu", "sm_90"])
def test_make_follows_the_depfile(rpcd, arch):
    here = rpcd.directory
    header = here / "o dd$#:\u00e9" / "n.h"
    header.parent.mkdir()
    header.write_text("// nothing")
    (here / "unread.h").touch()
    (here / "a.cu").write_text('#define H <n.h>\n#include H\n#if 0\n#include "unread.h"\n#endif')
    (here / "b.cu").touch()
    (here / "Makefile").write_text("my\\ image:\n\ttrue\ninclude deps")
    options = ["--arch", arch, "-I", header.parent.name, "-o", "my image", "--depfile=deps"]
    assert rpcd("build", "a.cu", "b.cu", *options).returncode == 0

    def is_stale(*options):
        return subprocess.run(["make", "--question", *options], cwd=here, timeout=60).returncode

    assert [is_stale(), is_stale("-W", "unread.h")] == [0, 0]
    assert [is_stale("-W", str(path)) for path in ("b.cu", header.relative_to(here))] == [1, 1]
    header.unlink()
    assert is_stale() == 1


@without_a_driver
def test_the_default_architecture_is_where_a_source_would_run(rpcd, standin):
    assert "building for the CPU device" in message(rpcd("build", HELLO, "-o", "cpu"))
    assert rpcd("build", HELLO, "-o", "gpu", env=standin).stderr == b""
    formats = [identify(str(rpcd.directory / name)) for name in ("cpu", "gpu")]
    assert formats == [Format.HOST, Format.CUBIN]
    result = rpcd("build", HELLO, "-o", "none", "--arch=native")
    assert result.returncode == 125
    assert "no NVIDIA driver" in message(result)


@on_standin
def test_a_named_architecture_never_touches_the_driver(rpcd):
    for sources in [HELLO], [HELLO, "empty.cu"]:
        (rpcd.directory / "empty.cu").touch()
        built = rpcd("build", *sources, "--arch=sm_80", "-o", "image", env={"STANDIN_LOG": "log"})
        assert built.returncode == 0
    assert not (rpcd.directory / "log").exists()


@every_device
def test_a_source_as_people_save_them(rpcd):
    source = rpcd.directory / os.fsdecode(b"-it's caf\xe9 \xc3\xa9.cu")
    source.write_bytes(
        codecs.BOM_UTF8 + b"// caf\xe9\r" + HELLO.read_bytes().replace(b"\n", b"\r\n").rstrip()
    )
    result = rpcd("run", "--", source.name, "you")
    assert (result.stdout, result.stderr) == (b"thread 0 of block 0 says hello, you\n", b"")


def test_what_nvrtc_stumbles_on(rpcd):
    (rpcd.directory / 'a "b".cu').write_text(HELLO.read_text())
    assert rpcd("build", 'a "b".cu', "--arch=sm_90", "-o", "image").returncode == 0

    (rpcd.directory / "k.cu").write_text("#include <vector>")
    assert b"no host code" in rpcd("build", "k.cu", "--arch=sm_90", "-o", "image").stderr

    (rpcd.directory / "n.h").write_bytes(codecs.BOM_UTF8 + b"#pragma once")
    (rpcd.directory / "k.cu").write_text('#include "n.h"')
    result = rpcd("build", "k.cu", "--arch=sm_90", "-o", "image")
    assert "n.h starts with a byte order mark" in message(result)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["bad.cu", "--arch=cpu", "-o", "old"], "bad.cu did not compile"),
        (["missing.cu", "--arch=cpu", "-o", "old"], "cannot read missing.cu"),
        ([HELLO, "--arch=vax", "-o", "old"], "builds for vax"),
        ([HELLO, "--arch=cpu", "-o", "no/such"], "cannot write no/such"),
        ([HELLO, "--arch=cpu", "-o", "bad.cu"], "bad.cu is a name for a source"),
        ([HELLO, "--arch=sm_90", "-o", "new.ptx"], "new.ptx is a name for a source or PTX"),
        (["good.cu", "-DX", "good.h", "--arch=cpu", "-o", "old"], "good.h is not a source"),
        (["good.cu", "--arch=cpu", "-o", "./good.h"], "will not replace ./good.h"),
        (["bad.cu", "--arch=sm_90", "-o", "old", "--depfile=d"], "did not compile for sm_90"),
        (["good.cu", "--arch=sm_90", "-o", "old", "--depfile=good.h"], "will not replace good.h"),
        (["good.cu", "--arch=sm_90", "-o", "old", "--depfile=./old"], "both name old"),
        (["good.cu", "--arch=sm_90", "-o", "old", "--depfile=no/such"], "cannot write no/such"),
        (["good.cu", "--arch=sm_11", "-o", "old"], "cannot build for sm_11; it has sm_"),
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


@every_device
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
