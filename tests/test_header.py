"""rpcd.h under each compiler, and with no server. What is built for a GPU here is never run."""

import shutil
import subprocess
import sys

import pytest
from cuda.bindings import nvrtc
from elftools.elf.elffile import ELFFile

from rpcd.driver import include_dir
from tests.support.command import EXAMPLES, PROGRAMS

SOURCES = [*sorted(EXAMPLES.glob("*.cu")), *sorted(PROGRAMS.glob("*.cu"))]

# Without a kernel that calls it, a compiler would drop the program unseen.
KERNEL = """
extern "C" __global__ void start(int argc, char **argv, int *status) {
  *status = rpcd_main(argc, argv);
}
"""


def whole_program(source):
    text = source.read_text()
    return text + KERNEL if "rpcd_main" in text else text


def run_nvrtc(text, *options):
    """The compiler's log, and the cubin or None."""
    options = ["-arch=sm_90", f"-I{include_dir()}", f"-I{include_dir()}/nvrtc", *options]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"main.cu", 0, [], [])
    (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    cubin = None
    if not failed:
        cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)
    return log.rstrip(b"\0").decode(), cubin


def client_sizes(path):
    with path.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab")
        return [symbol["st_size"] for symbol in symbols.get_symbol_by_name("__llvm_rpc_client")]


@pytest.mark.parametrize(("option", "size"), [("-DRPCD_LLVM=22", 552), ("-lineinfo", 2096)])
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_nvrtc_makes_an_sm_90_cubin_without_a_warning(source, option, size, tmp_path):
    log, cubin = run_nvrtc(whole_program(source), option)
    assert log == ""
    (tmp_path / "cubin").write_bytes(cubin)
    assert client_sizes(tmp_path / "cubin") == [size]


def test_every_function_compiles_for_a_gpu():
    log, cubin = run_nvrtc(f"#include <rpcd.h>\n__global__ void all() {{ {EVERY_CALL} }}")
    assert (log, cubin[:4]) == ("", b"\x7fELF")


def test_compilers_check_the_format(rpcd):
    mistake = 'rpcd::printf("%s", 1);'
    assert "format string" in run_nvrtc(f"#include <rpcd.h>\n__global__ void k() {{{mistake}}}")[0]
    assert b"-Wformat" in rpcd.source(f"if (argc > 1) {mistake}").stderr


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_nvcc_links_two_files_with_and_without_rdc(tmp_path):
    for name in "ab":
        kernel = f"__global__ void {name}() {{ {EVERY_CALL} }}"
        (tmp_path / f"{name}.cu").write_text(f"#include <rpcd.h>\n#include <cstdio>\n{kernel}")
    nvcc = ["nvcc", "-arch=sm_90", "-Werror=all-warnings", f"-I{include_dir()}", "a.cu", "b.cu"]
    subprocess.run([*nvcc, "-rdc=true", "-dlink", "-cubin", "-o", "one"], cwd=tmp_path, check=True)
    assert client_sizes(tmp_path / "one") == [2096]
    subprocess.run([*nvcc, "-shared", "-Xcompiler=-fPIC", "-o", "two"], cwd=tmp_path, check=True)


CLANG = shutil.which("clang++-19") or shutil.which("clang++")


@pytest.mark.skipif(not CLANG, reason="clang is not installed")
def test_clang_builds_for_a_gpu_and_for_the_cpu_device(rpcd):
    source = f"#include <rpcd.h>\n__attribute__((global)) void all() {{ {EVERY_CALL} }}"
    options = ["-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_90", "-nocudainc"]
    options += ["-nocudalib", "--cuda-path=/nonexistent", "-Wall", "-Wextra", "-Werror", "-O2"]
    command = [CLANG, *options, f"-I{include_dir()}", "-S", "-o", "-", "-"]
    assert b"__llvm_rpc_client[2096]" in subprocess.check_output(command, input=source.encode())
    mistaken = subprocess.run(
        command, input=source.replace("%ld", "%s").encode(), capture_output=True
    )
    assert b"-Wformat" in mistaken.stderr

    kernels = [f"--kernel={name}" for name in ("shuffles", "votes", "helpers", "atomics", "places")]
    result = rpcd("run", "--threads=64", *kernels, PROGRAMS / "language.cu", env={"CXX": CLANG})
    assert (result.returncode, result.stdout.count(b"\n"), result.stderr) == (0, 64, b"")


# Each of these is true when there is no server.
FAILURES = """
    rpcd::printf("%c %f %s %p %ld", 'c', 1.f, text, (void *)text, 1L) == EOF &&
    rpcd::fprintf(rpcd::err(), "x") == EOF &&
    rpcd::puts("") == EOF && rpcd::fputs("", rpcd::out()) == EOF && rpcd::putchar('x') == EOF &&
    rpcd::fputc('x', rpcd::err()) == EOF && !rpcd::fopen("f", "w") &&
    rpcd::fclose(rpcd::out()) == EOF && !rpcd::fread(text, 1, 9, rpcd::in()) &&
    !rpcd::fwrite(text, 1, 9, rpcd::out()) && !rpcd::fgets(text, 9, rpcd::in()) &&
    rpcd::fgetc(rpcd::in()) == EOF && rpcd::ungetc('x', rpcd::in()) == EOF &&
    rpcd::fseek(rpcd::in(), 0, SEEK_END) == -1 && rpcd::ftell(rpcd::in()) == -1 &&
    rpcd::fflush(nullptr) == EOF && rpcd::feof(rpcd::in()) && rpcd::ferror(rpcd::in()) &&
    rpcd::remove("f") == -1 && rpcd::rename("f", "g") == -1 && rpcd::system("true") == -1 &&
    !rpcd::system(nullptr) && !rpcd::malloc(1) && !rpcd::getenv("PATH") && !rpcd::stopping()
"""
EVERY_CALL = f"""
    char text[9] = "";
    rpcd::clearerr(rpcd::in());
    rpcd::free(text);
    if ({FAILURES}) rpcd::exit(0);
    rpcd::abort();
"""


def launch_without_a_server(rpcd, kernel, setup=""):
    """Run a kernel that takes an `int *count` on 64 threads, and give the count."""
    (rpcd.directory / "k.cu").write_text(
        f'#include <rpcd.h>\nextern "C" __global__ void k(int *count) {{ {kernel} }}'
    )
    assert rpcd("build", "k.cu", "--arch=cpu", "-o", "image").returncode == 0
    script = f"""if True:
        import ctypes, struct
        from pathlib import Path
        from rpcd.driver import Dim3
        from rpcd_cpu import CpuDriver
        context = CpuDriver().open("cpu:0")
        image, count = context.load(Path("image"), None), context.allocate(8)
        {setup}
        image.launch("k", Dim3(), Dim3(64), [ctypes.c_uint64(count)]).wait()
        print(*struct.unpack("i", context.read(count, 4)))
    """
    return int(
        subprocess.check_output([sys.executable, "-c", script], cwd=rpcd.directory, timeout=60)
    )


def test_with_no_server_every_call_fails_at_once(rpcd):
    kernel = f"""
        char text[9] = "";
        rpcd::clearerr(rpcd::in());
        rpcd::free(text);
        atomicAdd(count, {FAILURES});
        threadIdx.x % 2 ? rpcd::exit(1) : rpcd::abort();
        atomicAdd(count, 1000);
    """
    assert launch_without_a_server(rpcd, kernel) == 64


def test_the_stop_word_ends_threads_that_wait_and_threads_that_call(rpcd):
    """The first warp calls a channel that nobody serves. The second then sets the word."""
    setup = """
        from rpcd.wire.layout import LAYOUTS
        client = LAYOUTS[23].client(context.allocate(9999), 2, 32)
        context.write(image.symbol("__llvm_rpc_client").address, client)
        context.write(image.symbol("__rpcd_stop").address, struct.pack("Q", count + 4))
    """.strip()
    kernel = """
        while (threadIdx.x >= 32 && !__llvm_rpc_client.client_flags[0]) __nanosleep(1000);
        if (threadIdx.x >= 32) count[1] = 1;
        atomicAdd(count, rpcd::stopping());
        rpcd::puts("never");
        atomicAdd(count, 1000);
    """
    assert launch_without_a_server(rpcd, kernel, setup) == 32
