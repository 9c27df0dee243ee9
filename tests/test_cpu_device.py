"""CUDA sources on fibers, and plain images on threads."""

import itertools
import os
import subprocess
import sys

import pytest

from tests.support.command import PROGRAMS, message

LANGUAGE = PROGRAMS / "language.cu"


@pytest.mark.parametrize("lanes", [1, 32, 64])
def test_the_device_language(rpcd, lanes):
    kernels = ["barriers", "shuffles", "votes", "helpers", "divergence", "atomics", "maths"]
    shape = ["--blocks=9", "--threads-x=16", "--threads-y=4", "--threads-z=2", f"--lanes={lanes}"]
    result = rpcd("run", *shape, *(f"--kernel={kernel}" for kernel in kernels), LANGUAGE)
    assert (result.returncode, result.stderr) == (0, b"")


def test_every_thread_of_every_block_runs_once(rpcd):
    threads, blocks = (5, 3, 4), (2, 4, 3)
    shape = [f"--threads-{axis}={n}" for axis, n in zip("xyz", threads, strict=True)]
    shape += [f"--blocks-{axis}={n}" for axis, n in zip("xyz", blocks, strict=True)]
    result = rpcd("run", *shape, "--kernel=places", LANGUAGE)
    assert sorted(result.stdout.decode().splitlines()) == sorted(
        "{} {} {} / {} {} {} / 5 3 4 / 2 4 3".format(*place)
        for place in itertools.product(*map(range, threads + blocks))
    )


@pytest.mark.parametrize(
    "options", ["--lanes=1", "--lanes=64", "--ports=1", "--ports=33", "-DRPCD_LLVM=22"]
)
def test_diverged_lanes_make_different_calls_at_once(rpcd, options):
    result = rpcd.source(
        """
        unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
        switch (me % 5) {
        case 0: assert(rpcd::printf("%u %s %s\\n", me, "a", argv[1]) > 300); break;
        case 1: rpcd::fprintf(rpcd::err(), "%u\\n", me); break;
        case 2: rpcd::printf("%u %.1f\\n", me, 0.5); break;
        case 3: rpcd::free(rpcd::malloc(me)); break;
        default: assert(rpcd::puts(argv[1] + me % 300) == int(301 - me % 300));
        }
        """,
        *["--blocks=6", "--threads=150", options],
        args=["x" * 300],
    )
    lines = [[f"{n} a {'x' * 300}", "", f"{n} 0.5", "", "x" * (300 - n % 300)] for n in range(900)]
    expected = filter(None, (choices[n % 5] for n, choices in enumerate(lines)))
    assert result.returncode == 0
    assert sorted(result.stdout.decode().splitlines()) == sorted(expected)
    assert sorted(map(int, result.stderr.split())) == list(range(1, 900, 5))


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


def test_cudas_own_printf_works_without_the_header(rpcd):
    (rpcd.directory / "k.cu").write_text(
        'namespace n { __global__ void one() { printf("1"); } }\n'
        'extern "C" __global__ void two() { printf("2"); }\n'
    )
    result = rpcd("run", "--kernel=two", "--kernel=n::one", "--threads=2", "k.cu")
    assert (result.returncode, result.stdout) == (0, b"2211")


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


def test_a_kernel_gets_its_arguments_through_the_driver_interface(rpcd):
    (rpcd.directory / "k.cu").write_text("""
        #include <rpcd.h>
        extern "C" __global__ void mix(int a, float b, long c, double d, int e, int f, int g,
                                       int h, int i, double *sum) {
          *sum = double(a) + b + c + d + e + f + g + h + i;
        }
    """)
    script = """if True:
        import ctypes as c, struct
        from pathlib import Path
        from rpcd.driver import Build, Dim3
        from rpcd_cpu import CpuDriver
        context = CpuDriver().open("cpu:0")
        context.compiler(None).compile(Build(["k.cu"]), Path("image"))
        image, total = context.load(Path("image"), None), context.allocate(8)
        args = [c.c_int(-1), c.c_float(0.5), c.c_long(2**40), c.c_double(0.25)]
        args += [*map(c.c_int, [1, 2, 4, 8, 16]), c.c_uint64(total)]
        image.launch("mix", Dim3(), Dim3(), args).wait()
        print(*struct.unpack("d", context.read(total, 8)))
        context.close()
    """
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=rpcd.directory, timeout=60
    )
    assert float(printed) == -1 + 0.5 + 2**40 + 0.25 + 31
