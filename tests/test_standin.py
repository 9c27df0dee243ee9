"""The stand-in for libcuda is as strict as it claims, as seen through the real cuda-bindings."""

import ctypes
import inspect
import math
import mmap
import os
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from tests.support.client import DEADLINE
from tests.support.command import ROOT

CHECKS = ROOT / "tests" / "standin" / "checks"
PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {{\n.reg .b32 %r<2>;\n{}\nret;\n}}"


def compile_cubin(source, *options):
    options = [b"-arch=sm_90", b"-device-int128", *options]
    program = ok(nvrtc.nvrtcCreateProgram(source, b"checks.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, len(options), options))
    cubin = bytes(ok(nvrtc.nvrtcGetCUBINSize(program)))
    ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    return cubin


@pytest.fixture(scope="session")
def cubin(tmp_path_factory):
    path = tmp_path_factory.mktemp("checks") / "cubin"
    path.write_bytes(compile_cubin(CHECKS.with_suffix(".cu").read_bytes(), b"-lineinfo"))
    return path


@pytest.fixture
def isolated(standin, cubin, tmp_path):
    """Calls a function of this file in a process of its own, as a fault ruins a process."""

    def call(function, *arguments, **settings):
        script = f"from tests.test_standin import *\nif True:\n{inspect.getsource(function)}"
        script += f"\n{function.__name__}(*{arguments!r})"
        ours = {"PYTHONPATH": str(ROOT), "CUBIN": str(cubin), "STANDIN_LOG": "log"}
        result = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | standin | ours | settings,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        )
        assert result.returncode == 0, result.stderr
        return result

    return call


def ok(result):
    assert result[0] == 0, result
    return result[1] if len(result) == 2 else result[1:]


def code(result):
    return int(result[0])


def enter(ordinal=0):
    ok(cu.cuInit(0))
    context = ok(cu.cuDevicePrimaryCtxRetain(ordinal))
    ok(cu.cuCtxSetCurrent(context))
    return context


class Gpu:
    """A context with a module, a stream and a registered page."""

    def __init__(self, image=None):
        self.context = enter()
        self.image = image or Path(os.environ["CUBIN"]).read_bytes()
        self.module = ok(cu.cuModuleLoadData(self.image))
        self.stream = ok(cu.cuStreamCreate(1))
        self.page = mmap.mmap(-1, 4096)
        self.words = memoryview(self.page).cast("i")
        self.host = ctypes.addressof(ctypes.c_char.from_buffer(self.page))
        ok(cu.cuMemHostRegister(self.host, 4096, 3))
        self.device = int(ok(cu.cuMemHostGetDevicePointer(self.host, 0)))

    def launch(self, name, *pointers, blocks=1, threads=1, stream=None):
        kernel = ok(cu.cuModuleGetFunction(self.module, name.encode()))
        values = (tuple(map(int, pointers)), (ctypes.c_void_p,) * len(pointers)) if pointers else 0
        shape = blocks, 1, 1, threads, 1, 1
        return cu.cuLaunchKernel(kernel, *shape, 0, stream or self.stream, values, 0)

    def run(self, *arguments, **shape):
        ok(self.launch(*arguments, **shape))
        return code(cu.cuStreamSynchronize(self.stream))


def logged():
    return [line.split()[0] for line in Path("log").read_text().splitlines()]


def test_calls_are_validated(isolated):
    def scenario():
        assert code(cu.cuDeviceGetCount()) == 3
        ok(cu.cuInit(0))
        assert code(cu.cuMemAlloc(8)) == 201
        gpu = Gpu()
        assert code(cu.cuStreamCreate(2)) == 1
        assert code(cu.cuStreamSynchronize(cu.CUstream(4096))) == 400
        assert code(cu.cuDeviceGetAttribute(cu.CUdevice_attribute(21), 0)) == 1
        assert code(cu.cuModuleGetGlobal(gpu.module, b"absent")) == 500
        assert code(gpu.launch("store", gpu.device, threads=1025)) == 1
        assert code(gpu.launch("store")) == 1
        assert code(cu.cuMemHostRegister(gpu.host + 8, 8, 0)) == 712
        assert code(cu.cuMemAlloc(3 << 30)) == 2
        block, fresh = int(ok(cu.cuMemAlloc(256 << 20))), bytearray(8)
        ok(cu.cuMemcpyDtoH(fresh, block + (256 << 20) - 8, 8))
        assert all(fresh)
        assert code(cu.cuMemcpyDtoH(fresh, block + (256 << 20) - 7, 8)) == 1
        ok(cu.cuMemFree(block))
        assert code(cu.cuMemFree(block)) == 1

    isolated(scenario)


def test_unknown_ptx_is_rejected_by_line(isolated):
    def scenario():
        def load(text):
            log, option = bytearray(500), cu.CUjit_option
            keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
            result = cu.cuModuleLoadDataEx(text.encode() + b"\0", 2, keys, [log, len(log)])
            return code(result), log.rstrip(b"\0").decode()

        enter()
        assert load(PTX.format("add.s32 %r1, %r0, 1;")) == (0, "")
        for line in [
            "dp4a.u32.u32 %r1, %r0, %r0, %r0;",
            "add.sat.s32 %r1, %r0, 1;",
            "add.s32 %r2, %r0, 1;",
            ".tex .u64 picture;",
        ]:
            result, log = load(PTX.format(line))
            assert (result, "line 6" in log, line[:-1] in log) == (218, True, True), log
        result, log = load(PTX.format("").replace("8.0", "9.1"))
        assert (result, "9.1" in log) == (222, True)
        assert load(PTX.format("").replace("sm_90", "sm_100"))[0] == 218
        assert code(cu.cuModuleLoadData(compile_cubin(b"__global__ void k() {}"))) == 801

    assert "needs -lineinfo" in isolated(scenario).stderr


@pytest.mark.parametrize(
    ("kernel", "argument", "error"),
    [
        ("store", "gpu.host", 700),
        ("store", "gpu.device + 4096", 700),
        ("store", "gpu.device + 2", 716),
        ("add", "gpu.device", 717),
        ("trap", "0", 719),
        ("outside_its_mask", "0", 715),
        ("masks_disagree", "0", 719),
    ],
)
def test_faults_stick(isolated, kernel, argument, error):
    def scenario(kernel, argument, error):
        gpu = Gpu()
        assert (gpu.run("store", gpu.device), gpu.words[0]) == (0, 7)
        assert gpu.run(kernel, eval(argument), threads=2) == error
        assert code(cu.cuMemAlloc(8)) == error

    isolated(scenario, kernel, argument, error)


def test_after_a_fault_only_callbacks_run(isolated):
    def scenario():
        gpu, heard = Gpu(), []
        library, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
        function = ctypes.CFUNCTYPE(None, pointer)(lambda _: heard.append("function"))
        callback = ctypes.CFUNCTYPE(None, pointer, ctypes.c_int, pointer)(
            lambda _, error, __: heard.append(error)
        )
        ok(gpu.launch("wait", gpu.device))
        for kernel in "store", "asserts":
            ok(gpu.launch(kernel, gpu.device))
            assert library.cuLaunchHostFunc(pointer(int(gpu.stream)), function, None) == 0
            assert library.cuStreamAddCallback(pointer(int(gpu.stream)), callback, None, 0) == 0
        gpu.words[1] = 1
        while len(heard) < 3:
            os.sched_yield()
        assert (code(cu.cuCtxSynchronize()), heard) == (710, ["function", 0, 710])

    result = isolated(scenario)
    assert result.stdout == f"before   1.5 {1 << 40}\n"
    assert "block: [0,0,0], thread: [0,0,0] Assertion `!word` failed.\n" in result.stderr


def test_calls_block_under_a_running_kernel(isolated):
    def scenario():
        gpu = Gpu()
        block = ok(cu.cuMemAlloc(8))
        calls = {
            "cuMemAlloc": lambda: cu.cuMemAlloc(8),
            "cuMemcpyHtoD": lambda: cu.cuMemcpyHtoD(block, bytes(8), 8),
            "cuMemFree": lambda: cu.cuMemFree(block),
            "cuCtxSetLimit": lambda: cu.cuCtxSetLimit(cu.CUlimit(0), 2048),
            "cuModuleLoadData": lambda: cu.cuModuleLoadData(gpu.image),
        }

        def make(call, seen):
            ok(cu.cuCtxSetCurrent(gpu.context))
            seen.append((code(call()), logged().count("kernel-end")))

        for ended, (name, call) in enumerate(calls.items(), 1):
            gpu.words[0] = gpu.words[1] = 0
            ok(gpu.launch("wait", gpu.device))
            before, seen = logged().count(name), []
            thread = threading.Thread(target=make, args=(call, seen))
            thread.start()
            while not gpu.words[0] or logged().count(name) == before:
                os.sched_yield()
            thread.join(0.05)  # time for a call that does not block to show it
            gpu.words[1] = 1
            thread.join()
            assert seen == [(0, ended)], name

    isolated(scenario)


@pytest.mark.parametrize(("connections", "overtakes"), [("8", True), ("1", False)])
def test_streams_overlap_unless_there_is_one_queue(isolated, connections, overtakes):
    def scenario(overtakes):
        gpu = Gpu()
        other = ok(cu.cuStreamCreate(1))
        ok(gpu.launch("wait", gpu.device))
        ok(cu.cuStreamWriteValue32(other, gpu.device + 8, 5, 0))
        thread = threading.Thread(
            target=lambda: (cu.cuCtxSetCurrent(gpu.context), cu.cuStreamSynchronize(other))
        )
        thread.start()
        thread.join(None if overtakes else 0.05)
        assert gpu.words[2] == (5 if overtakes else 0)
        gpu.words[1] = 1
        thread.join()
        assert gpu.words[2] == 5

    isolated(scenario, overtakes, CUDA_DEVICE_MAX_CONNECTIONS=connections)


def test_gpus_are_distinct_and_can_be_hidden(isolated):
    def scenario():
        if code(cu.cuInit(0)) != 100:
            for ordinal in range(ok(cu.cuDeviceGetCount())):
                print(ok(cu.cuDeviceGetUuid(ordinal)).bytes.hex())

    def visible(**settings):
        return isolated(scenario, **settings).stdout.split()

    first, second = visible()
    assert first != second
    assert visible(CUDA_VISIBLE_DEVICES=f"GPU-{second[:8]},0,7,1") == [second, first]
    assert visible(CUDA_VISIBLE_DEVICES="") == []


def test_one_gpu_cannot_reach_the_memory_of_another(isolated):
    def scenario():
        other = enter(1)
        block = ok(cu.cuMemAlloc(8))
        assert Gpu().run("store", block) == 700
        ok(cu.cuCtxSetCurrent(other))
        ok(cu.cuMemFree(block))

    isolated(scenario)


def test_settings_change_behaviour(isolated):
    def scenario():
        enter()
        rival = "from tests.test_standin import *; cu.cuInit(0); "
        rival += "print([code(cu.cuDevicePrimaryCtxRetain(n)) for n in (0, 1)])"
        assert subprocess.check_output([sys.executable, "-c", rival]) == b"[46, 0]\n"
        assert code(cu.cuMemHostRegister(bytearray(8), 8, 0)) == 801
        assert code(cu.cuModuleLoadData(Path(os.environ["CUBIN"]).read_bytes())) == 209
        with pytest.raises(RuntimeError):
            cu.cuFuncGetParamInfo(0, 0)
        assert code(cu.cuCtxSynchronize()) == code(cu.cuMemAlloc(8)) == 702

    settings = {"ATTRIBUTES": "99=0,20=3", "FAIL": "cuCtxSynchronize=702", "ARCH": "80"}
    settings |= {"VERSION": "12020", "LOCK": "lock"}
    isolated(scenario, **{f"STANDIN_{name}": value for name, value in settings.items()})


def test_warps_split_as_the_seed_says(isolated):
    def scenario():
        gpu = Gpu()
        assert gpu.run("masks", gpu.device, threads=1024) == 0
        masks = [word & 0xFFFFFFFF for word in gpu.words]
        for rank, mask in enumerate(masks):
            warp = masks[rank - rank % 32 :][:32]
            assert mask == sum(1 << lane for lane in range(32) if warp[lane] == mask)
        assert 0 < masks.count(0xFFFFFFFF) < 1024
        print(masks)

    first, again, other = (isolated(scenario, STANDIN_SEED=seed).stdout for seed in "112")
    assert first == again != other


def test_resident_blocks_progress_and_the_rest_wait(isolated):
    def scenario():
        gpu = Gpu()
        count = ok(cu.cuMemAlloc(4))
        for kernel, blocks, expected in ("gather", 64, 64), ("add", 200, 200 * 128):
            ok(cu.cuMemsetD32(count, 0, 1))
            assert gpu.run(kernel, count, blocks=blocks, threads=128) == 0
            ok(cu.cuMemcpyDtoH(gpu.host, count, 4))
            assert gpu.words[0] == expected

    isolated(scenario)


def test_the_stack_limit_bounds_recursion(isolated):
    def scenario():
        gpu = Gpu()
        gpu.words[0] = 20
        for limit, result in (8192, 0), (2048, 700):
            ok(cu.cuCtxSetLimit(cu.CUlimit.CU_LIMIT_STACK_SIZE, limit))
            assert (gpu.run("recurse", gpu.device), gpu.words[0]) == (result, 20)

    isolated(scenario)


def test_a_graph_replays_what_was_captured(isolated):
    def scenario():
        gpu = Gpu()
        ok(cu.cuStreamBeginCapture(gpu.stream, cu.CUstreamCaptureMode(0)))
        ok(gpu.launch("store", gpu.device))
        graph = ok(cu.cuGraphInstantiate(ok(cu.cuStreamEndCapture(gpu.stream)), 0))
        for _ in range(2):
            ok(cu.cuGraphLaunch(graph, gpu.stream))
        ok(cu.cuCtxSynchronize())
        assert (gpu.words[0], logged().count("kernel-end")) == (7, 2)

    isolated(scenario)


def test_nvidias_maths_library_gives_the_right_answers(isolated):
    def scenario():
        gpu = Gpu()
        values = memoryview(gpu.page).cast("d")
        for x in 2**-9, 0.4375, 3.25, 77.5, 4000.5, 2.0**40:
            values[0] = x
            assert gpu.run("maths", gpu.device) == 0
            right = [
                math.sin(x),
                math.cos(x),
                math.tan(x),
                math.exp(x / 64) if x < 5e3 else math.inf,
            ]
            right += [math.log(x), math.log1p(x), math.cbrt(x), math.erf(x), math.atan(x)]
            right += [math.tanh(x), x**1.5, math.fmod(x, 0.75)]
            assert list(values[:12]) == pytest.approx(right, rel=1e-6, abs=0), x
            assert list(values[12:24]) == pytest.approx(right, rel=1e-15, abs=0), x

    isolated(scenario)


def test_carries_divide_128_bit_integers(isolated):
    def scenario():
        gpu, bits = Gpu(), random.Random(1).getrandbits
        pairs = [(bits(128), bits(size) | 1) for size in range(1, 129)]
        gpu.page[:] = b"".join(n.to_bytes(16, "little") for pair in pairs for n in pair)
        assert gpu.run("divide", gpu.device, threads=128) == 0
        got = [int.from_bytes(gpu.page[at : at + 16], "little") for at in range(0, 4096, 32)]
        assert got == [a // b for a, b in pairs]

    isolated(scenario)


@pytest.mark.skipif(not shutil.which("clang-22"), reason="clang-22 is not installed")
def test_freestanding_c_runs_with_its_constructors(isolated, tmp_path):
    def scenario():
        ptx = Path("ptx").read_bytes()
        assert b"brx.idx" in ptx
        gpu = Gpu(ptx + b"\0")

        def address(name):
            return ok(cu.cuModuleGetGlobal(gpu.module, name))[0]

        (name,) = (word for word in ptx.split() if word.startswith(b"__init_array_object_"))
        array = int(address(name))
        for bound, value in (b"start", array), (b"end", array + 8):
            ok(cu.cuMemcpyHtoD(address(b"__init_array_" + bound), value.to_bytes(8, "little"), 8))
        assert gpu.run("nvptx$device$init") == gpu.run("compute", gpu.device, threads=40) == 0
        for me, result in enumerate(gpu.words[:40]):
            factor = -me if me % 2 else 2 * me
            assert result == 4 * factor + math.fmod(factor << 40, me + 7) + 1000 + me % 6, me

    options = ["--target=nvptx64-nvidia-cuda", "-march=sm_90", "--cuda-feature=+ptx80", "-O2", "-S"]
    options += ["-ffreestanding", "-nogpulib", "-o", tmp_path / "ptx"]
    subprocess.run(["clang-22", *options, CHECKS.with_suffix(".c")], check=True)
    isolated(scenario)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_a_fatbin_runs_by_its_ptx_or_its_cubin(isolated, tmp_path):
    def scenario():
        for name in "compute_90", "sm_90":
            gpu = Gpu(Path(name).read_bytes())
            assert (gpu.run("store", gpu.device), gpu.words[0]) == (0, 7)
            ok(cu.cuMemHostUnregister(gpu.host))

    (tmp_path / "k.cu").write_text('extern "C" __global__ void store(int *p) { *p = 7; }')
    for name in "compute_90", "sm_90":
        options = ["-fatbin", "--no-compress", "-lineinfo", "-arch=compute_90", f"-code={name}"]
        subprocess.run(["nvcc", *options, "k.cu", "-o", name], cwd=tmp_path, check=True)
    isolated(scenario)
