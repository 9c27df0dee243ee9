"""CUDA sources on fibers, and plain images on threads."""

import os
import subprocess

import pytest

from tests.support.command import PROGRAMS, message

LANGUAGE = PROGRAMS / "language.cu"


@pytest.mark.parametrize("lanes", [1, 32, 64])
def test_the_device_language_at_every_width(rpcd, lanes):
    kernels = ["barriers", "shuffles", "votes", "helpers", "divergence", "atomics", "maths"]
    shape = ["--blocks=9", "--threads-x=16", "--threads-y=4", "--threads-z=2", f"--lanes={lanes}"]
    result = rpcd("run", *shape, *(f"--kernel={kernel}" for kernel in kernels), LANGUAGE)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_failed_assert_prints_after_earlier_output_and_aborts(rpcd):
    result = rpcd.source(
        'if (threadIdx.x == 0) rpcd::puts("first");\n__syncthreads(); assert(threadIdx.x != 40);',
        "--threads=64",
        stderr=subprocess.STDOUT,
    )
    first, report, last = result.stdout.decode().splitlines()
    assert (result.returncode, first, last) == (134, "first", "rpcd: the program aborted")
    assert report.startswith("main.cu:5: ")
    assert report.endswith("thread: [40,0,0] Assertion `threadIdx.x != 40` failed.")


@pytest.mark.parametrize(
    ("crash", "cause"),
    [
        ("*(volatile int *)16 = 1", "used the bad address 0x10"),
        ("return deep(0)", "overflowed its stack"),
        ("return forgetful(argc)", "ran a trap, or came to the end of a function without a return"),
        ("__trap()", "called __trap"),
        ("__syncwarp(1)", "is not in the mask"),
        ("__syncwarp()", "is deadlocked"),
    ],
)
def test_a_crash_names_the_thread_and_the_cause(rpcd, crash, cause):
    result = rpcd.source(
        f"""
        if (blockIdx.x != 2) return 0;
        if (threadIdx.x == 5) {{ rpcd::puts("before"); {crash}; }}
        __syncthreads();
        """,
        *["--blocks=3", "--threads=32"],
        top="int deep(volatile int n) { return n < 0 ? 0 : deep(n + 1) + n; }\n"
        "int forgetful(int n) { if (n > 9) return n; }",
    )
    assert (result.returncode, result.stdout) == (139, b"before\n")
    assert f"the program crashed: thread (5,0,0) of block (2,0,0) {cause}" in message(result)


@pytest.mark.parametrize(
    "lacking", ["extern __shared__ int dynamic[]; return dynamic[0];", "__half h;", "tex1D(0, 0);"]
)
def test_what_the_device_lacks_is_a_compile_error(rpcd, lacking):
    result = rpcd.source(lacking)
    assert result.returncode == 125
    assert "main.cu did not compile" in message(result)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="arm64 has no medium code model")
def test_globals_may_be_as_large_as_on_a_gpu(rpcd):
    result = rpcd.source("return big[(1u << 29) + argc] = 7;", top="__device__ int big[3u << 28];")
    assert (result.returncode, result.stderr) == (7, b"")


def test_a_narrow_mask_is_never_cut_short_in_silence(rpcd):
    assert rpcd("build", LANGUAGE, "--arch=cpu", "-o", "image").returncode == 0
    result = rpcd("run", "--lanes=64", "--threads=64", "--kernel=votes", "image")
    assert result.returncode == 139
    assert "-DRPCD_WIDE_MASKS" in message(result)


def test_a_plain_images_main_runs_on_a_thread_each(rpcd, plain_image):
    result = rpcd("run", "--blocks=2", "--threads=20", plain_image("plain"), "meet", 40)
    assert (result.returncode, result.stdout) == (1 | 2 | 4, b"here\n" * 40)


@pytest.mark.parametrize(("what", "status"), [("exit", 7), ("abort", 134), ("fork", 9)])
def test_a_plain_image_may_end_its_own_process(rpcd, plain_image, what, status):
    result = rpcd("run", plain_image("plain"), what)
    assert (result.returncode, result.stdout) == (status, b"before\n")


def test_a_plain_image_gets_exactly_the_callers_environment(rpcd, plain_image):
    given = {"LANG": "C", "LC_ALL": None, "LC_CTYPE": None, "ODD": "a=b"}
    result = rpcd("run", plain_image("plain"), "environment", env=given)
    expected = {k: v for k, v in (rpcd.environment | given).items() if v is not None}
    assert result.stdout.decode() == "".join(f"{k}={v}\n" for k, v in expected.items())
