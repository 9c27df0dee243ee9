"""The CUDA driver: images, devices, and each way in which a machine can be unfit."""

import re
import subprocess

import pytest

from rpcd.driver import include_dir
from rpcd_cuda import fatbin, nvrtc
from tests.support.command import EXAMPLES, message, read_line
from tests.support.devices import SERIAL, cuda_devices, needs, on_standin, without_a_driver

HELLO = EXAMPLES / "hello.cu"
AUTO = {"RPCD_DEVICE": None}

# No compiler made this, so any driver takes it.
PTX = """.version {version}
.target {target}
.address_size 64
.visible .entry k() {{ {body} ret; }}
"""


def write_ptx(rpcd, version="8.0", target="sm_75", body=""):
    (rpcd.directory / "k.ptx").write_text(PTX.format(version=version, target=target, body=body))
    return "--kernel=k", "k.ptx"


def check_refused(result, cause, remedy):
    assert (result.returncode, result.stdout) == (125, b"")
    assert cause in message(result)
    assert remedy in message(result).partition(cause)[2]


def calls_in(rpcd):
    return [line.split()[0] for line in (rpcd.directory / "log").read_text().splitlines()]


@cuda_devices
def test_auto_takes_the_gpu_for_a_source(rpcd):
    body = "#ifdef __CUDA_ARCH__\nreturn 3;\n#endif"
    result = rpcd.source(body, top="#pragma nv_diag_suppress 111", env=AUTO)
    assert (result.returncode, result.stderr) == (3, b"")


@cuda_devices
def test_ptx_as_people_save_it(rpcd):
    write_ptx(rpcd, body="trap;")
    text = "// a long licence\n" * 999 + (rpcd.directory / "k.ptx").read_text().rstrip()
    (rpcd.directory / "no suffix").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert rpcd("run", "--kernel=k", "no suffix", env=AUTO).returncode == 139


@needs("nvcc")
@cuda_devices
@pytest.mark.parametrize("kind", ["-ptx", "-fatbin"])
def test_images_from_nvcc(rpcd, kind):
    (rpcd.directory / "k.cu").write_text(
        '#include <rpcd.h>\n__global__ void k() { rpcd::printf("%d %s", 1, "two"); }'
    )
    options = ["-arch=compute_75", "--no-compress", f"-I{include_dir()}", "k.cu", "-o", "image"]
    subprocess.run(["nvcc", kind, *options], cwd=rpcd.directory, check=True, timeout=60)
    result = rpcd("run", "--kernel=k", "image", env=AUTO)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"1 two", b"")

    if kind == "-fatbin":
        (rpcd.directory / "cut").write_bytes((rpcd.directory / "image").read_bytes()[:999])
        check_refused(rpcd("run", "cut"), "cut is damaged or cut short", "build it again")


@needs("nvcc")
def test_a_compressed_fatbin_is_known(tmp_path):
    """Its constructors' names cannot be read, and they must not be passed over in silence."""
    (tmp_path / "k.cu").write_text("__global__ void k() {}")
    for option, expected in ("--no-compress", False), ("-Xfatbin=-compress-all", True):
        subprocess.run(["nvcc", "-fatbin", option, "k.cu"], cwd=tmp_path, check=True, timeout=60)
        assert fatbin.is_compressed((tmp_path / "k.fatbin").read_bytes()) == expected


@cuda_devices
def test_a_cubin_that_is_cut_short_never_reaches_cuda(rpcd):
    assert rpcd("build", HELLO, "--arch=native", "-o", "image").returncode == 0
    cubin = (rpcd.directory / "image").read_bytes()
    for size in 30, 9000, len(cubin) - 1:
        (rpcd.directory / "cut").write_bytes(cubin[:size])
        check_refused(rpcd("run", "cut"), "cut is damaged or cut short", "build it again")


@cuda_devices
def test_ptx_that_is_too_new_or_wrong(rpcd):
    check_refused(
        rpcd("run", *write_ptx(rpcd, "99.0")), "is newer than the driver", "build a cubin"
    )
    result = rpcd("run", *write_ptx(rpcd, body="nonsense;"))
    check_refused(result, "did not compile for", "build it again")
    assert b"line 4" in result.stderr  # from the driver's own log


@cuda_devices
def test_a_cubin_for_another_architecture(rpcd):
    described = rpcd("doctor").stdout
    other = "sm_90" if b"(sm_75)" in described else "sm_75"
    assert rpcd("build", HELLO, "--arch", other, "-o", "image").returncode == 0
    check_refused(rpcd("run", "image", env=AUTO), "image has no code for", "build a cubin for sm_")


@cuda_devices
def test_no_visible_device_is_an_error_and_not_the_cpu(rpcd):
    result = rpcd("run", HELLO, env=AUTO | {"CUDA_VISIBLE_DEVICES": ""})
    check_refused(result, "sees no GPU", "CUDA_VISIBLE_DEVICES")


@cuda_devices
def test_a_gpu_has_its_own_width(rpcd):
    check_refused(rpcd("run", "--lanes=64", HELLO), "has 32 lanes", "--device cpu")


@without_a_driver
def test_no_driver(rpcd):
    check_refused(rpcd("run", "--device=cuda", HELLO), "no NVIDIA driver", "install one")
    check_refused(rpcd("run", *write_ptx(rpcd), env=AUTO), "no NVIDIA driver", "install one")


def test_a_driver_that_does_not_load_is_an_error_and_not_the_cpu(rpcd):
    (rpcd.directory / "libcuda.so.1").touch()
    result = rpcd("run", HELLO, env=AUTO | {"LD_LIBRARY_PATH": str(rpcd.directory)})
    check_refused(result, "cannot load the NVIDIA driver", "install it again")


@pytest.mark.parametrize(
    ("body", "cause", "remedy"),
    [
        ("return 34;", "toolkit's stub", "LD_LIBRARY_PATH"),
        ("*v = 10020; return 0;", "too old", "525"),
    ],
)
def test_a_library_that_the_bindings_cannot_use(rpcd, body, cause, remedy):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-Wl,-soname,libcuda.so.1", "-olibcuda.so.1"]
    source = f"int cuDriverGetVersion(int *v) {{ {body} }}"
    subprocess.run(command, input=source, text=True, cwd=rpcd.directory, check=True)
    result = rpcd("run", HELLO, env=AUTO | {"LD_LIBRARY_PATH": str(rpcd.directory)})
    check_refused(result, cause, remedy)


@on_standin
def test_a_driver_without_the_bindings_is_an_error_and_not_the_cpu(rpcd):
    (rpcd.directory / "sitecustomize.py").write_text(
        "import sys; sys.modules['cuda.bindings'] = None"
    )
    result = rpcd("run", HELLO, env=AUTO | {"PYTHONPATH": str(rpcd.directory)})
    check_refused(result, "cuda-bindings is not installed", "pip install 'gpu-rpcd[cuda]'")


@on_standin
@pytest.mark.parametrize(
    ("setting", "value", "cause", "remedy"),
    [
        ("VERSION", "11080", "driver is too old", "525 or later"),
        ("ARCH", "990", "cannot build for sm_990", "a newer NVRTC"),
        ("MEMORY", str(200 << 20), "out of memory", "lower --heap"),
        ("ATTRIBUTES", "19=0", "cannot map the host's memory", "--device cpu"),
        ("ATTRIBUTES", "99=0", "cannot map the host's memory", "--device cpu"),
        ("ATTRIBUTES", "20=2", "prohibited compute mode", "nvidia-smi -c DEFAULT"),
        ("FAIL", "cuInit=214", "memory failed", "reset the GPU"),
        ("FAIL", "cuInit=9999", "unknown error", "rpcd doctor"),
        ("FAIL", "cuInit=803", "of different releases", "reboot"),
        ("FAIL", "cuInit=999", "(cuInit: CUDA_ERROR_UNKNOWN)", "rpcd doctor"),
        ("FAIL", "cuDevicePrimaryCtxRetain=2", "out of memory", "nvidia-smi"),
        ("FAIL", "cuMemHostRegister=2", "cannot pin", "lower --ports"),
        ("FAIL", "cuMemHostRegister=801", "cannot map the host's memory", "--device cpu"),
    ],
)
def test_an_unfit_machine_is_refused_before_any_launch(rpcd, setting, value, cause, remedy):
    env = AUTO | {f"STANDIN_{setting}": value, "STANDIN_LOG": "log"}
    check_refused(rpcd("run", HELLO, env=env), cause, remedy)
    assert "cuLaunchKernel" not in calls_in(rpcd)


@on_standin
def test_a_driver_of_cuda_12_needs_the_nvrtc_of_cuda_12(rpcd):
    result = rpcd("run", HELLO, env={"STANDIN_VERSION": "12000"})
    if nvrtc.version().major == 12:
        assert (result.returncode, result.stderr) == (0, b"")
    else:
        check_refused(result, "driver is too old", "pip uninstall nvidia-cuda-nvrtc")


@on_standin
def test_exclusive_mode(rpcd):
    env = {"STANDIN_ATTRIBUTES": "20=3", "STANDIN_LOCK": str(rpcd.directory / "lock")}
    body = 'rpcd::puts("mine"); rpcd::fgetc(rpcd::in());'
    holder = rpcd.source(body, env=env, stdin=subprocess.PIPE, start=True)
    assert read_line(holder.stdout) == b"mine\n"
    check_refused(rpcd("run", "main.cu", env=env), "is in exclusive mode", "wait for that to end")
    assert rpcd.finish(holder).returncode == 0
    assert rpcd("run", "main.cu", env=env).returncode == 0


@on_standin
def test_devices_go_by_uuid_and_ordinals_by_the_callers_environment(rpcd):
    def device_of(name, visible=None):
        env = {"RPCD_LOG": "info", "CUDA_VISIBLE_DEVICES": visible}
        result = rpcd("run", f"--device={name}", *write_ptx(rpcd), env=env)
        assert result.returncode == 0
        return re.search(r"device=(GPU-[-0-9a-f]{36})", result.stderr.decode())[1]

    first, second = device_of("cuda"), device_of("cuda:1")
    assert first != second
    assert [device_of(second), device_of("cuda:0", "1"), device_of("auto", second)] == [second] * 3
    check_refused(rpcd("run", "--device=cuda:2", HELLO), "no device cuda:2", f"{first}, {second}")
    result = rpcd("run", "--device", first, HELLO, env={"CUDA_VISIBLE_DEVICES": "1"})
    check_refused(result, f"no device {first}", second)


@on_standin
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (702, "watchdog"),
        (714, "stack"),
        (716, "misaligned"),
        (214, "memory failed"),
        (999, "UNKNOWN"),
        (9999, "9999"),
    ],
)
def test_whatever_ends_a_kernel_is_a_fault_with_a_name(rpcd, code, cause):
    result = rpcd("run", *write_ptx(rpcd), env={"STANDIN_FAIL": f"cuEventSynchronize={code}"})
    assert result.returncode == 139
    assert cause in message(result)


MALLOC_THEN = """
    for (int round = 0; round < 20; round++) {
      volatile int *block = static_cast<int *>(rpcd::malloc(4 << round));
      block[(1 << round) - 1] = round;
      rpcd::printf("%d ", block[(1 << round) - 1]);
      rpcd::free(const_cast<int *>(block));
    }
"""
ROUNDS = "".join(f"{n} " for n in range(20)).encode()


@on_standin
def test_malloc_is_served_with_no_call_to_cuda(rpcd):
    """The stand-in would also hold an allocation until the kernel had ended."""
    result = rpcd.source(MALLOC_THEN, env={"STANDIN_LOG": "log"})
    assert (result.returncode, result.stdout) == (0, ROUNDS)
    calls = [name for name in calls_in(rpcd) if name.startswith("cu")]
    launched = calls[calls.index("cuLaunchKernel") + 1 : calls.index("cuEventDestroy")]
    assert launched == ["cuEventRecord", "cuEventSynchronize"]
    assert "cuMemAlloc" not in calls[calls.index("cuLaunchKernel") :]


@on_standin
def test_a_launch_that_blocks_is_served_and_its_fault_named(rpcd):
    result = rpcd.source(MALLOC_THEN + "__trap();", env=SERIAL)
    assert (result.returncode, result.stdout) == (139, ROUNDS)


@on_standin
def test_closing_a_context_gives_everything_back(rpcd):
    write_ptx(rpcd)
    script = """if True:
        import mmap
        from pathlib import Path
        from rpcd.driver import Dim3
        from rpcd_cuda import CudaDriver
        driver, memory = CudaDriver(), mmap.mmap(-1, 5000)
        for device in driver.devices() * 2:
            context = driver.open(device)
            context.map(memory), context.allocate(3 << 29)
            context.load(Path("k.ptx"), None).launch("k", Dim3(), Dim3(), []).wait()
            context.close()
        memory.close()
    """
    rpcd.python(script, env={"STANDIN_LOG": "log"})
    calls = calls_in(rpcd)
    undone = ["cuMemFree", "cuMemHostUnregister", "cuModuleUnload", "cuDevicePrimaryCtxRelease"]
    assert [calls.count(name) for name in undone] == [4] * 4
