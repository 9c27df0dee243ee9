"""rpcd.h against LLVM's own server, and the same image against ours. Both on the stand-in."""

import subprocess
from pathlib import Path

import pytest

from tests.support.client import DEADLINE
from tests.support.command import PROGRAMS

LLVM = Path("/usr/lib/llvm-22")
THREADS = 96

pytestmark = pytest.mark.skipif(
    not (LLVM / "include/offload/OffloadAPI.h").exists(),
    reason="LLVM 22's offload library is not installed (Debian: liboffload-22-dev)",
)


def expected():
    words = ["zero", "one", "two", "three", "four"]
    writers, printers, complainers = (range(first, THREADS, 3) for first in range(3))
    out = [f"{n} wrote {50 + n} and read {50 + n}, the same\n" for n in writers]
    out += [f"{n} is {words[n % 5]} modulo five, and {4 * n}.00 quarters\n" for n in printers]
    err = [f"{n} shifted is {n << 40:#x}\n" for n in complainers]
    files = {f"f{n:02}": bytes(ord("a") + (n + i) % 26 for i in range(50 + n)) for n in writers}
    return 0, sorted(out), sorted(err), files


def outcome(result, directory):
    out, err = (sorted(text.decode().splitlines(True)) for text in (result.stdout, result.stderr))
    return result.returncode, out, err, {f.name: f.read_bytes() for f in directory.iterdir()}


def test_both_servers_give_the_same_output_and_files(rpcd, standin, tmp_path):
    image, offload = tmp_path / "image", tmp_path / "offload"
    source = PROGRAMS / "llvm_server.cu"
    built = rpcd("build", "--arch", "sm_90", "-DRPCD_LLVM=22", source, "-o", image)
    assert (built.returncode, built.stderr) == (0, b"")
    options = ["-Wall", "-Wextra", "-Werror", "-isystem", LLVM / "include", f"-L{LLVM}/lib"]
    options += [f"-Wl,-rpath,{LLVM}/lib", "-lLLVMOffload"]
    subprocess.run(["cc", PROGRAMS / "offload.c", *options, "-o", offload], check=True)
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    theirs.mkdir()
    ours.mkdir()

    result = subprocess.run(
        [offload, image, "calls", str(THREADS)],
        env=rpcd.environment | standin,
        cwd=theirs,
        capture_output=True,
        timeout=DEADLINE,
    )
    assert outcome(result, theirs) == expected()

    arguments = ["--device=cuda", "--kernel=calls", f"--threads={THREADS}", image]
    assert outcome(rpcd("run", *arguments, env=standin, cwd=ours), ours) == expected()
