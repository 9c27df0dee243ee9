"""What a kernel may count on, whatever the device."""

import itertools

import pytest

from tests.support.command import PROGRAMS, message
from tests.support.devices import every_device

LANGUAGE = PROGRAMS / "language.cu"


@every_device
def test_the_device_language(rpcd):
    kernels = ["barriers", "shuffles", "votes", "helpers", "atomics", "maths"]
    shape = ["--blocks=3", "--threads-x=16", "--threads-y=2", "--threads-z=3"]
    result = rpcd("run", *shape, *(f"--kernel={kernel}" for kernel in kernels), LANGUAGE)
    assert (result.returncode, result.stderr) == (0, b"")


@every_device
def test_every_thread_of_every_block_runs_once(rpcd):
    threads, blocks = (5, 3, 4), (2, 4, 3)
    shape = [f"--threads-{axis}={n}" for axis, n in zip("xyz", threads, strict=True)]
    shape += [f"--blocks-{axis}={n}" for axis, n in zip("xyz", blocks, strict=True)]
    result = rpcd("run", *shape, "--kernel=places", LANGUAGE)
    assert sorted(result.stdout.decode().splitlines()) == sorted(
        "{} {} {} / {} {} {} / 5 3 4 / 2 4 3".format(*place)
        for place in itertools.product(*map(range, threads + blocks))
    )


@every_device
@pytest.mark.parametrize("option", ["--ports=1", "--ports=33", "-DRPCD_LLVM=22"])
def test_diverged_lanes_make_different_calls_at_once(rpcd, option):
    check_diverged_calls(rpcd, option)


@pytest.mark.parametrize("lanes", [1, 64])
def test_they_do_so_at_the_cpu_devices_other_widths(rpcd, lanes):
    check_diverged_calls(rpcd, f"--lanes={lanes}")


def check_diverged_calls(rpcd, option):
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
        *["--blocks=6", "--threads=150", option],
        args=["x" * 300],
    )
    lines = [[f"{n} a {'x' * 300}", "", f"{n} 0.5", "", "x" * (300 - n % 300)] for n in range(900)]
    expected = filter(None, (choices[n % 5] for n, choices in enumerate(lines)))
    assert result.returncode == 0
    assert sorted(result.stdout.decode().splitlines()) == sorted(expected)
    assert sorted(map(int, result.stderr.split())) == list(range(1, 900, 5))


@every_device
def test_cudas_own_printf_works_without_the_header(rpcd):
    (rpcd.directory / "k.cu").write_text(
        'namespace n { __global__ void one() { printf("1"); } }\n'
        'extern "C" __global__ void two() { printf("2"); }\n'
    )
    result = rpcd("run", "--kernel=two", "--kernel=n::one", "--threads=2", "k.cu")
    assert (result.returncode, result.stdout) == (0, b"2211")


@every_device
def test_printf_takes_arguments_of_every_kind_and_in_any_number(rpcd):
    many = [n if n % 3 else n + 0.5 for n in range(100)]
    result = rpcd.source(
        f"""
        signed char tiny = -argc;
        rpcd::printf("%c %hhd %lld %f %s %hu %p %*d %.*s %zu %g\\n", 'c', tiny, -(1ll << 40), 1.5f,
                     argv[0], 65535, (void *)16, 3, 7, 2, "abc", sizeof 0, 1e100);
        rpcd::printf("{" ".join("%d" if n % 3 else "%.1f" for n in range(100))}",
                     {", ".join(map(str, many))});
        """
    )
    first, second = result.stdout.decode().splitlines()
    assert first == "c -1 -1099511627776 1.500000 main.cu 65535 0x10   7 ab 4 1e+100"
    assert second.split() == list(map(str, many))


@every_device
def test_a_block_of_the_largest_size_starts(rpcd):
    result = rpcd.source('rpcd::printf("%u\\n", threadIdx.x);', "--threads=1024")
    assert sorted(map(int, result.stdout.split())) == list(range(1024))


@every_device
def test_a_kernel_with_parameters_is_not_launched_without_them(rpcd):
    result = rpcd.source("", "--kernel=k", top="__global__ void k(int *p) { *p = 1; }")
    assert result.returncode == 125
    assert "has no kernel k without parameters" in message(result)


@every_device
@pytest.mark.parametrize(
    ("crash", "status", "cause"),
    [
        ("*(volatile int *)(16ull * argc) = 1", 139, "bad address"),
        ("__trap()", 139, "trap"),
        ("assert(argc == 9)", 134, "the program aborted"),
    ],
)
def test_a_crash_is_named_after_the_output_before_it(rpcd, crash, status, cause):
    body = f'if (threadIdx.x == 5) {{ rpcd::puts("before"); {crash}; }}'
    result = rpcd.source(body, "--threads=40")
    assert (result.returncode, result.stdout) == (status, b"before\n")
    assert cause in message(result)
    assert (b"argc == 9" in result.stderr) == (status == 134)


@every_device
def test_a_kernel_gets_its_arguments_through_the_driver_interface(rpcd):
    (rpcd.directory / "k.cu").write_text("""
        #include <rpcd.h>
        extern "C" __global__ void mix(int a, float b, long c, double d, int e, int f, int g,
                                       int h, int i, double *sum) {
          *sum = double(a) + b + c + d + e + f + g + h + i;
        }
    """)
    script = """if True:
        import ctypes as c, os, struct
        from pathlib import Path
        from rpcd.driver import Build, Dim3
        from rpcd.owner import drivers
        driver = drivers.load(os.environ["RPCD_DEVICE"])
        context = driver.open(driver.devices()[0])
        context.compiler(None).compile(Build(["k.cu"]), Path("image"))
        image, total = context.load(Path("image"), None), context.allocate(8)
        args = [c.c_int(-1), c.c_float(0.5), c.c_long(2**40), c.c_double(0.25)]
        args += [*map(c.c_int, [1, 2, 4, 8, 16]), c.c_uint64(total)]
        image.launch("mix", Dim3(), Dim3(), args).wait()
        print(*struct.unpack("d", context.read(total, 8)))
        context.close()
    """
    assert float(rpcd.python(script)) == -1 + 0.5 + 2**40 + 0.25 + 31
