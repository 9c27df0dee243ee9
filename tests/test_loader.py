"""LLVM's loader contract, and the `rpcd-loader` command."""

import fcntl
import os
import re
from pathlib import Path

import pytest

from rpcd.cli import loader
from tests.support import freestanding as images
from tests.support.command import EXAMPLES, LOADER, message
from tests.support.compilers import link
from tests.support.devices import cuda_devices, every_device, on_standin

CONSTRUCTED = ["construct 200", "construct 1000", "construct default"]
DESTROYED = ["destroy default", "destroy 1000", "destroy 200"]


@pytest.fixture
def freestanding(tmp_path):
    def find(variant):
        carried = images.path_of(variant, os.environ.get("TEST_IMAGES") or tmp_path)
        if not (carried.exists() or images.CLANG):
            pytest.skip("clang-22 is not installed, and `make wheels` left no images")
        return carried if carried.exists() else images.build(variant, tmp_path)

    return find


def lines(result):
    return result.stdout.decode().splitlines()


@cuda_devices
@pytest.mark.parametrize(("variant", "status"), [("llvm19", 21), ("llvm22", 21), ("llvm23", 5)])
def test_both_conventions(rpcd, freestanding, variant, status):
    (rpcd.directory / "image").symlink_to(freestanding(variant))
    shape = ["--threads", 4, "--threads-z", 2, "--blocks-y", 2]
    env = {"FRANCE": "Paris", "GERMANY": "Berlin"}
    result = rpcd.loader(*shape, "./image", "1", "-threads", "", env=env)
    words = ["./image", "1", "-threads", "", "FRANCE=Paris", "GERMANY=Berlin"]
    assert lines(result) == [*CONSTRUCTED, "begin", *words, "end", *DESTROYED]
    assert (result.returncode, result.stderr) == (status, b"")


@on_standin
def test_a_cubins_constructors_are_found_too(rpcd, freestanding):
    ptx = freestanding("lines").read_bytes()
    result = rpcd.loader("-", input=link("PTX", ptx))
    assert lines(result) == [*CONSTRUCTED, "begin", "-", "end", *DESTROYED]
    assert result.returncode == 16


@cuda_devices
def test_named_kernels_run_between_the_constructors_and_the_destructors(rpcd, freestanding):
    result = rpcd.loader("-kernel", "greet", "--kernel=greet", freestanding("llvm22"))
    assert (result.returncode, lines(result)) == (0, [*CONSTRUCTED, "greet", "greet", *DESTROYED])

    result = rpcd.loader("--kernel=_start", freestanding("llvm23"))
    assert (result.returncode, result.stdout) == (1, b"")
    assert "has no kernel _start without parameters" in message(result)


@cuda_devices
def test_an_image_with_no_client_just_runs(rpcd, freestanding):
    result = rpcd.loader("--threads=3", "--heap=999T", freestanding("silent"))
    assert (result.returncode, result.stdout, result.stderr) == (1, b"", b"")


@cuda_devices
@pytest.mark.parametrize(
    ("variant", "complaint"),
    [
        ("padded", "has 2104 bytes, not 552 or 2096; build it with"),
        ("beginless", "has no kernel _begin; link it with"),
    ],
)
def test_an_image_that_breaks_the_contract_is_refused_before_it_runs(
    rpcd, freestanding, variant, complaint
):
    result = rpcd("run", freestanding(variant))
    assert (result.returncode, result.stdout) == (125, b"")
    assert complaint in message(result)


@on_standin
@pytest.mark.parametrize(
    ("levels", "size", "status"),
    [(6, None, 0), (6, "1024", 139), (20, None, 139), (20, "8192", 0)],
)
def test_the_stack_is_llvms_unless_the_environment_says(rpcd, freestanding, levels, size, status):
    """Only the stand-in is sure to notice an overflow."""
    env = {"LIBOMPTARGET_STACK_SIZE": size}
    result = rpcd.loader(freestanding("llvm23"), "descend", chr(ord("a") + levels), env=env)
    assert result.returncode == status


@cuda_devices
@pytest.mark.parametrize("size", ["much", "99999999999"])
def test_a_stack_size_that_cannot_be(rpcd, size):
    result = rpcd("run", EXAMPLES / "hello.cu", env={"LIBOMPTARGET_STACK_SIZE": size})
    assert result.returncode == 125
    assert "LIBOMPTARGET_STACK_SIZE" in message(result)


@on_standin
def test_a_driver_that_cannot_tell_the_conventions_apart_does_not_guess(rpcd, freestanding):
    result = rpcd.loader(freestanding("llvm23"), env={"STANDIN_VERSION": "12020"})
    assert (result.returncode, result.stdout) == (1, b"")
    assert "too old to tell how" in message(result)


@cuda_devices
def test_resource_usage(rpcd, freestanding):
    result = rpcd.loader("--print-resource-usage", freestanding("llvm22"))
    found = re.findall(r"^(\w+) registers: [1-9][0-9]*$", result.stdout.decode(), re.MULTILINE)
    assert found == ["_begin", "_start", "_end"]


@every_device
def test_the_image_chooses_the_device_and_may_come_on_stdin(rpcd, arch):
    assert rpcd("build", EXAMPLES / "hello.cu", "--arch", arch, "-o", "image").returncode == 0
    image = (rpcd.directory / "image").read_bytes()
    result = rpcd.loader("-", "you", input=image, env={"RPCD_DEVICE": None})
    assert (result.stdout, result.stderr) == (b"thread 0 of block 0 says hello, you\n", b"")


@pytest.mark.parametrize(
    "options",
    [
        "--threads 3 --blocks 2",
        "-threads 3 -blocks=2",
        "-threads-y=3 --blocks-z 2 -no-parallelism --print-resource-usage=false --",
        "-print-resource-usage -threads-z 6 -no-daemon=1 -D X -DY",
    ],
)
def test_llvms_spellings(rpcd, plain_image, options):
    result = rpcd.loader(*options.split(), plain_image("plain"), "meet", 6)
    assert (result.returncode, result.stdout) == (1 | 2 | 4, b"here\n" * 6)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "no PROGRAM"),
        (["-thread", "2", "x"], "unrecognized arguments: --thread"),
        (["-threads"], "expected one argument"),
        (["-no-parallelism=maybe", "x"], "--no-parallelism"),
        (["missing"], "cannot read missing"),
        (["-"], "standard input is not a program"),
        (["amd"], "amd is an AMD code object, and no installed driver runs that"),
    ],
)
def test_its_own_failures_give_1(rpcd, arguments, complaint):
    (rpcd.directory / "amd").write_bytes(b"\x7fELF\2\1\1".ljust(18, b"\0") + b"\xe0\0")
    result = rpcd.loader(*arguments, env={"RPCD_DEVICE": None})
    assert result.returncode == 1
    assert message(result).startswith("rpcd-loader: ")
    assert complaint in message(result)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return 125;", 125),
        ("rpcd::exit(125);", 125),
        ("__trap();", 139),
        ('rpcd::fputs("lost", rpcd::fopen("/dev/full", "w"));', 1),
    ],
)
def test_a_programs_status_is_not_taken_for_the_loaders(rpcd, body, status):
    (rpcd.directory / "k.cu").write_text(
        f"#include <rpcd.h>\n__device__ int rpcd_main(int, char **) {{ {body} return 0; }}"
    )
    assert rpcd.loader("k.cu").returncode == status


def test_no_parallelism_waits_for_its_turn(rpcd, plain_image):
    with open(loader.__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        process = rpcd.start("--no-parallelism", plain_image("plain"), "exit", program=LOADER)
        while not re.search(rf"-> FLOCK .* {process.pid} ", Path("/proc/locks").read_text()):
            assert process.poll() is None
            os.sched_yield()
    assert rpcd.finish(process).returncode == 7
