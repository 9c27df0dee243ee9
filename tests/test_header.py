"""rpcd.h under each compiler, and with no server."""

import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from rpcd.driver import include_dir
from tests.support.command import EXAMPLES, PROGRAMS
from tests.support.compilers import FAILURES, clang_ptx, kernel, link, run_nvrtc
from tests.support.devices import every_device, needs

SOURCES = [*sorted(EXAMPLES.glob("*.cu")), PROGRAMS / "files.cu", PROGRAMS / "language.cu"]

# Without a kernel that calls it, a compiler would drop the program unseen.
KERNEL = """
extern "C" __global__ void start(int argc, char **argv, int *status) {
  *status = rpcd_main(argc, argv);
}
"""


def whole_program(source):
    text = source.read_text()
    return text + KERNEL if "rpcd_main" in text else text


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


@pytest.mark.parametrize("rdc", [[], ["-rdc=true"]], ids=["whole", "rdc"])
def test_nvrtc_compiles_every_function(rdc):
    log, cubin = run_nvrtc(f"#include <rpcd.h>\n{kernel('all')}", *rdc)
    assert (log, cubin[:4]) == ("", b"\x7fELF")


def test_two_files_from_nvrtc_share_one_client(tmp_path):
    units = [run_nvrtc(f"#include <rpcd.h>\n{kernel(name)}", "-rdc=true")[1] for name in "ab"]
    (tmp_path / "cubin").write_bytes(link("CUBIN", *units))
    assert client_sizes(tmp_path / "cubin") == [2096]


def test_compilers_check_the_format(rpcd):
    mistake = 'rpcd::printf("%s", 1);'
    assert "format string" in run_nvrtc(f"#include <rpcd.h>\n__global__ void k() {{{mistake}}}")[0]
    assert b"-Wformat" in rpcd.source(f"if (argc > 1) {mistake}").stderr


@needs("nvcc")
def test_nvcc_links_two_files_with_and_without_rdc(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.cu").write_text(
            f"#include <rpcd.h>\n#include <cstdio>\n{kernel(name)}"
        )
    nvcc = ["nvcc", "-arch=sm_90", "-Werror=all-warnings", f"-I{include_dir()}", "a.cu", "b.cu"]
    subprocess.run([*nvcc, "-rdc=true", "-dlink", "-cubin", "-o", "one"], cwd=tmp_path, check=True)
    assert client_sizes(tmp_path / "one") == [2096]
    subprocess.run([*nvcc, "-shared", "-Xcompiler=-fPIC", "-o", "two"], cwd=tmp_path, check=True)


@needs("clang-22")
def test_clang_builds_one_file_or_links_two(tmp_path):
    source = f"#include <rpcd.h>\n{kernel('all')}"
    done = clang_ptx(source)
    assert (done.returncode, done.stderr) == (0, "")
    assert "__llvm_rpc_client[2096]" in done.stdout
    assert "-Wformat" in clang_ptx(source.replace("%ld", "%s")).stderr

    units = [clang_ptx(f"#include <rpcd.h>\n{kernel(name)}", "-fgpu-rdc") for name in "ab"]
    assert [(unit.returncode, unit.stderr) for unit in units] == [(0, "")] * 2
    (tmp_path / "cubin").write_bytes(link("PTX", *(unit.stdout.encode() for unit in units)))
    assert client_sizes(tmp_path / "cubin") == [2096]


@needs("clang++-22")
def test_clang_builds_for_the_cpu_device(rpcd):
    kernels = [f"--kernel={name}" for name in ("shuffles", "votes", "helpers", "atomics", "places")]
    env = {"CXX": "clang++-22"}
    result = rpcd("run", "--threads=64", *kernels, PROGRAMS / "language.cu", env=env)
    assert (result.returncode, result.stdout.count(b"\n"), result.stderr) == (0, 64, b"")


def launch_without_a_server(rpcd, arch, body, setup=""):
    """Run a kernel that takes an `int *count` on 64 threads, and give the count."""
    (rpcd.directory / "k.cu").write_text(
        f'#include <rpcd.h>\nextern "C" __global__ void k(int *count) {{ {body} }}'
    )
    assert rpcd("build", "k.cu", "--arch", arch, "-o", "image").returncode == 0
    script = f"""if True:
        import ctypes, os, struct
        from pathlib import Path
        from rpcd.driver import Dim3
        from rpcd.owner import drivers
        driver = drivers.load(os.environ["RPCD_DEVICE"])
        context = driver.open(driver.devices()[0])
        image, count = context.load(Path("image"), None), context.allocate(8)
        context.write(count, bytes(8))
        {setup}
        image.launch("k", Dim3(), Dim3(64), [ctypes.c_uint64(count)]).wait()
        print(*struct.unpack("i", context.read(count, 4)))
    """
    return int(rpcd.python(script))


@every_device
def test_with_no_server_every_call_fails_at_once(rpcd, arch):
    body = f"""
        char text[9] = "";
        rpcd::clearerr(rpcd::in());
        rpcd::free(text);
        atomicAdd(count, {FAILURES});
        threadIdx.x % 2 ? rpcd::exit(1) : rpcd::abort();
        atomicAdd(count, 1000);
    """
    assert launch_without_a_server(rpcd, arch, body) == 64


@every_device
def test_the_stop_word_ends_threads_that_wait_and_threads_that_call(rpcd, arch):
    """The first warp calls a channel that nobody serves. The second then sets the word."""
    setup = """
        from rpcd.wire.layout import LAYOUTS
        context.write(channel := context.allocate(9999), bytes(9999))
        client = LAYOUTS[23].client(channel, 2, 32)
        context.write(image.symbol("__llvm_rpc_client").address, client)
        context.write(image.symbol("__rpcd_stop").address, struct.pack("Q", count + 4))
    """.strip()
    body = """
        while (threadIdx.x >= 32 && !atomicOr(__llvm_rpc_client.client_flags, 0)) __nanosleep(1000);
        if (threadIdx.x >= 32) atomicExch(count + 1, 1);
        if (threadIdx.x >= 32) atomicAdd(count, rpcd::stopping());
        rpcd::puts("never");
        atomicAdd(count, 1000);
    """
    assert launch_without_a_server(rpcd, arch, body, setup) == 32
