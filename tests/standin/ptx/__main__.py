"""python -m ptx LIBRARY OUTPUT: compiles the PTX on stdin. Whatever it prints is the JIT's log."""

import fcntl
import os
import subprocess
import sys

from .image import translate
from .syntax import Rejected

RUNTIME = os.path.join(os.path.dirname(__file__), os.pardir, "runtime")
OPTIONS = ["-std=c++20", "-Og", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-nostdlib"]
SEMANTICS = ["-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-frounding-math"]


def main(library, output):
    text = sys.stdin.buffer.read().decode("latin-1")
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(output):
            return
        try:
            source = translate(text)
        except Rejected as rejected:
            sys.exit(f"stand-in: {rejected}")
        command = ["g++", *OPTIONS, *SEMANTICS, "-pipe", f"-I{RUNTIME}", "-xc++", "-", "-xnone"]
        subprocess.run(
            [*command, library, "-o", f"{output}.new"], input=source.encode(), check=True
        )
        os.rename(f"{output}.new", output)


main(*sys.argv[1:])
