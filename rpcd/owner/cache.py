"""The compile cache.

An entry is a manifest, which names an image and holds a digest of every file that the
image depends on. Whatever goes wrong with the cache costs a compile, and never the job.
"""

import contextlib
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import platformdirs

from rpcd.driver import Build, Compiler

_CAPACITY = 2 << 30
_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which stamps files and lags the usual clock


@contextlib.contextmanager
def compiled(compiler: Compiler, build: Build, capacity: int = _CAPACITY) -> Iterator[Path]:
    """The path of an image of `build`, good until the block ends."""
    root = platformdirs.user_cache_path("rpcd") / "images"
    # Paths as they were typed, because `__FILE__` puts them in the image.
    key = json.dumps([compiler.fingerprint(), list(map(os.path.abspath, build.sources)), build])
    manifest = root / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    with contextlib.ExitStack() as scratch:
        image = _look_up(manifest)
        if image is None:
            directory = scratch.enter_context(tempfile.TemporaryDirectory(prefix="rpcd-"))
            image, started = Path(directory, "image"), time.clock_gettime_ns(_FILE_CLOCK)
            read = compiler.compile(build, image)
            with contextlib.suppress(OSError):
                files = {path: _digest(path) for path in _with_shadows(read, build.include_dirs)}
                # A file saved while the compiler ran may not be the one that it read.
                if all(os.stat(path).st_ctime_ns < started for path in read):
                    image = _store(manifest, image, files)
                    scratch.close()
                    _evict(root, capacity)
        yield image


def _look_up(manifest: Path) -> Path | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        entry = json.loads(manifest.read_bytes())
        image: Path = manifest.with_name(entry["image"])
        files = entry["files"] | {image: entry["image"]}
        if all(_digest(path) == digest for path, digest in files.items()):
            with contextlib.suppress(OSError):  # Eviction goes by these times.
                manifest.touch()
                image.touch()
            return image
    return None


def _store(manifest: Path, image: Path, files: dict[str, str | None]) -> Path:
    """Images are named by their digest, so a running job never sees its image change."""
    manifest.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    content = image.read_bytes()
    stored = manifest.with_name(hashlib.sha256(content).hexdigest())
    _replace(stored, content)
    _replace(manifest, json.dumps({"image": stored.name, "files": files}).encode())
    return stored


def _replace(path: Path, content: bytes) -> None:
    fd, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with open(fd, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise


def _evict(root: Path, capacity: int) -> None:
    """Remove the files used longest ago. The two just stored always stay."""
    files = sorted((path.stat().st_mtime_ns, path.stat().st_size, path) for path in root.iterdir())
    excess = sum(size for _, size, _ in files) - capacity
    for _, size, path in files[:-2]:
        if excess > 0:
            path.unlink(missing_ok=True)
            excess -= size


def _with_shadows(read: list[str], include_dirs: Iterable[str]) -> set[str]:
    """The files read, and the places where a new header would be found in place of one."""
    dirs = {Path(path) for path in include_dirs} | {Path(path).parent for path in read}
    names = {
        Path(path).relative_to(d) for path in read for d in dirs if Path(path).is_relative_to(d)
    }
    return set(read) | {str(directory / name) for directory in dirs for name in names}


def _digest(path: str | Path) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
