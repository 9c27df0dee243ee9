"""GPU compilers as a user would call them, without rpcd's driver."""

import subprocess

from cuda.bindings import nvjitlink, nvrtc

from rpcd.driver import include_dir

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


def kernel(name):
    """One that calls all of rpcd.h."""
    return f"__attribute__((global)) void {name}() {{ {EVERY_CALL} }}"


def run_nvrtc(text, *options, product="CUBIN"):
    """The compiler's log, and its product or None."""
    arch = "-arch=sm_90" if product == "CUBIN" else "-arch=compute_90"
    options = [arch, f"-I{include_dir()}", f"-I{include_dir()}/nvrtc", "--no-cache", *options]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"main.cu", 0, [], [])

    def fetch(what):
        content = bytes(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1] + 1)
        getattr(nvrtc, f"nvrtcGet{what}")(program, content)
        return content[:-1]

    (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    results = fetch("ProgramLog").rstrip(b"\0").decode(), None if failed else fetch(product)
    nvrtc.nvrtcDestroyProgram(program)
    return results


def link(kind, *units):
    handle = nvjitlink.create(3, ["-arch=sm_90", "-lineinfo", "-no-cache"])
    for unit in units:
        nvjitlink.add_data(handle, getattr(nvjitlink.InputType, kind), unit, len(unit), "unit")
    nvjitlink.complete(handle)
    cubin = bytearray(nvjitlink.get_linked_cubin_size(handle))
    nvjitlink.get_linked_cubin(handle, cubin)
    nvjitlink.destroy(handle)
    return bytes(cubin)


def clang_ptx(text, *options, arch="sm_90"):
    target = [
        "-x",
        "cuda",
        "--cuda-device-only",
        f"--cuda-gpu-arch={arch}",
        "--cuda-feature=+ptx80",
    ]
    alone = ["-nocudainc", "-nocudalib", "--cuda-path=/nonexistent", f"-I{include_dir()}"]
    command = ["clang-22", *target, *alone, "-Wall", "-Wextra", "-Werror", "-O2", *options]
    return subprocess.run(
        [*command, "-S", "-o", "-", "-"], input=text, capture_output=True, text=True, timeout=120
    )
