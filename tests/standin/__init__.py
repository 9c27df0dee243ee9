"""A strict stand-in for NVIDIA's libcuda, which runs PTX on the CPU. See README.md."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SONAME = "libcuda.so.1"


def build(directory: Path) -> dict[str, str]:
    """Builds the library in `directory`, and returns the variables that make a process load it."""
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Named after the sources, so it is also the sign that the library is current.
        images = directory / f"images-{_fingerprint()}"
        if not images.exists():
            for stale in directory.glob("images-*"):
                shutil.rmtree(stale)
            _compile(directory, images)
            images.mkdir()
    inherited = os.environ.get("LD_LIBRARY_PATH")
    return {"LD_LIBRARY_PATH": f"{directory}:{inherited}" if inherited else str(directory)}


def _fingerprint():
    digest = hashlib.sha256(f"{sys.executable} {HERE}".encode())
    for path in sorted([*HERE.rglob("*.py"), *HERE.glob("runtime/*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _compile(directory, images):
    # Compiled in, so that the translator runs whatever a test does to the environment.
    places = {"PYTHON": sys.executable, "SOURCES": HERE, "BUILD": directory, "IMAGES": images}
    places["TOOLS"] = os.environ.get("PATH", os.defpath)
    defines = [f"-D{name}_PATH={json.dumps(str(path))}" for name, path in places.items()]
    # As one unit, the standard headers are parsed only once.
    unit = "".join(f'#include "{path}"\n' for path in sorted(HERE.glob("runtime/*.cpp")))
    options = ["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread"]
    options += ["-fno-strict-aliasing", "-fno-semantic-interposition", "-fno-inline-functions"]
    linking = [f"-Wl,-soname,{SONAME},-Bsymbolic,-z,nodelete,--no-as-needed", "-lm", "-ldl"]
    command = ["g++", *options, *defines, "-xc++", "-", *linking, "-o", directory / SONAME]
    subprocess.run(command, input=unit.encode(), check=True)
    (directory / "libcuda.so").unlink(missing_ok=True)
    (directory / "libcuda.so").symlink_to(SONAME)
