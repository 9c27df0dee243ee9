"""programs/freestanding.c as PTX.

Run as a script, it fills a folder with every variant, for a machine that has a GPU and no clang.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "programs" / "freestanding.c"
CLANG = shutil.which("clang-22")

VARIANTS = {
    "llvm19": ["-DLLVM=19", "-DOLD"],
    "llvm22": ["-DLLVM=22", "-DOLD"],
    "llvm23": ["-DLLVM=23"],
    "lines": ["-DLLVM=23", "-DOLD", "-gline-directives-only"],
    "silent": ["-DSILENT"],
    "padded": ["-DLLVM=23", "-DPADDING=8"],
    "beginless": ["-DLLVM=23", "-D_begin=other"],
}


def path_of(variant, folder):
    digest = hashlib.sha256(SOURCE.read_bytes() + repr(VARIANTS[variant]).encode()).hexdigest()
    return Path(folder, f"{variant}-{digest[:8]}.ptx")


def build(variant, folder):
    target = ["--target=nvptx64-nvidia-cuda", "-march=sm_75", "--cuda-feature=+ptx80"]
    options = ["-ffreestanding", "-nogpulib", "-O2", "-Wall", "-Wextra", "-Werror"]
    files = ["-S", SOURCE, "-o", path_of(variant, folder)]
    subprocess.run([CLANG, *target, *options, *VARIANTS[variant], *files], check=True, timeout=60)
    return path_of(variant, folder)


if __name__ == "__main__":
    if CLANG:
        for variant in VARIANTS:
            build(variant, sys.argv[1])
    else:
        print("With no clang-22 here or there, the tests of LLVM's programs will be skipped.")
