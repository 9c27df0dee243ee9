"""Each example does what it says."""

import random
import shutil
import subprocess

import pytest

from tests.support.client import DEADLINE
from tests.support.command import COMMAND, EXAMPLES
from tests.support.devices import every_device, needs

pytestmark = every_device


def test_hello(rpcd):
    result = rpcd("run", "--threads", 64, EXAMPLES / "hello.cu", "world")
    assert (result.returncode, result.stderr) == (0, b"")
    assert sorted(result.stdout.decode().splitlines()) == sorted(
        f"thread {thread} of block 0 says hello, world" for thread in range(64)
    )


def test_wc(rpcd):
    text = bytes(random.Random(0).choices(b"abc \t\n", k=100_000))
    counts = [str(n).encode() for n in (text.count(b"\n"), len(text.split()), len(text))]
    (rpcd.directory / "text").write_bytes(text)
    (rpcd.directory / "empty").touch()

    result = rpcd("run", "--threads=64", EXAMPLES / "wc.cu", "text", "missing", ".", "empty")
    assert result.stdout.split() == [*counts, b"text", b"0", b"0", b"0", b"empty"]
    assert (result.returncode, result.stderr) == (
        1,
        b"wc: cannot read missing\nwc: cannot read .\n",
    )

    result = rpcd("run", "--threads=64", "--blocks=2", EXAMPLES / "wc.cu", input=text)
    assert (result.returncode, result.stdout.split()) == (0, [*counts, b"-"])


def test_reduce(rpcd, device):
    for lanes in [1, 32, 64] if device == "cpu" else [32]:
        shape = ["--blocks=4", "--threads=128", f"--lanes={lanes}"]
        *progress, last = rpcd("run", *shape, EXAMPLES / "reduce.cu").stdout.splitlines()
        assert last == b"total: %d" % sum(range(1_000_001))
        assert len(progress) == 4 * (128 // lanes + 1)


def test_mandelbrot(rpcd):
    result = rpcd("run", "--blocks=8", "--threads=64", EXAMPLES / "mandelbrot.cu", "set.ppm")
    assert (result.returncode, result.stdout) == (0, b"wrote set.ppm, 640 by 480\n")
    magic, size, depth, pixels = (rpcd.directory / "set.ppm").read_bytes().split(b"\n", 3)
    assert (magic, size, depth, len(pixels)) == (b"P6", b"640 480", b"255", 640 * 480 * 3)
    black = sum(pixels[at : at + 3] == b"\0\0\0" for at in range(0, len(pixels), 3))
    assert black / (640 * 480) * 3.2 * 2.4 == pytest.approx(1.507, abs=0.04)  # the set's area


@needs("cmake")
def test_the_cmake_project(rpcd, arch):
    project = shutil.copytree(EXAMPLES / "cmake", rpcd.directory / "my project")
    env = rpcd.environment | {"PATH": f"{COMMAND.parent}:{rpcd.environment['PATH']}"}

    def run(*command):
        return subprocess.run(
            command, cwd=project, env=env, capture_output=True, text=True, timeout=2 * DEADLINE
        )

    assert run("cmake", "-B", "build", "--toolchain=rpcd.cmake", f"-DARCH={arch}").stderr == ""
    assert run("cmake", "--build", "build").returncode == 0
    assert "0 tests failed out of 3" in run("ctest", "--test-dir", "build").stdout

    assert "Generating" not in run("cmake", "--build", "build").stdout
    header = project / "primes.h"
    header.write_text(header.read_text().replace("FirstPrime = 2", "FirstPrime = 3"))
    assert run("cmake", "--build", "build").returncode == 0
    assert "3 tests failed out of 3" in run("ctest", "--test-dir", "build").stdout
