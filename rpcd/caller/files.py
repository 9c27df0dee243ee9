"""The descriptors behind the program's streams. Every method may block, and raises OSError."""

import contextlib
import errno
import os
import resource
import select
import stat
from typing import NamedTuple

from rpcd.control.messages import STDERR, STDIN, STDOUT


class File(NamedTuple):
    fd: int
    regular: bool  # so it never keeps us waiting for long, and has no reader to keep pace with
    seekable: bool


class Files:
    """By handle. The server has one read, seek or close at a time in progress on a handle."""

    def __init__(self) -> None:
        self._files = {STDIN: _inspect(0), STDOUT: _inspect(1), STDERR: _inspect(2)}

    def is_regular(self, handle: int) -> bool:
        return handle in self._files and self._files[handle].regular

    def is_seekable(self, handle: int) -> bool:
        return handle in self._files and self._files[handle].seekable

    def open(self, handle: int, path: bytes, flags: int) -> bool:
        """Returns whether the file can seek."""
        fd = _open(path, flags | os.O_NOCTTY)
        file = self._files[handle] = _inspect(fd)
        # As in glibc, "a" starts at the end and "a+" at the beginning.
        if flags & os.O_APPEND and flags & os.O_ACCMODE == os.O_WRONLY:
            with contextlib.suppress(OSError):
                os.lseek(fd, 0, os.SEEK_END)
        return file.seekable

    def close(self, handle: int) -> None:
        fd = self._fd(handle)
        del self._files[handle]
        os.close(fd)

    def read(self, handle: int, size: int) -> bytes:
        fd = self._fd(handle)
        while True:
            try:
                return os.read(fd, size)
            except BlockingIOError:
                _wait(fd, select.POLLIN)

    def write(self, handle: int, data: memoryview) -> int:
        fd = self._fd(handle)
        while True:
            try:
                return os.write(fd, data)
            except BlockingIOError:
                _wait(fd, select.POLLOUT)

    def seek(self, handle: int, offset: int, origin: int) -> int:
        try:
            return os.lseek(self._fd(handle), offset, origin)
        except OverflowError:
            raise OSError(errno.EOVERFLOW, "offset out of range") from None

    def unread(self, handle: int, size: int) -> None:
        # More may have been pushed back than was ever read.
        self.seek(handle, max(0, self.seek(handle, 0, os.SEEK_CUR) - size), os.SEEK_SET)

    def _fd(self, handle: int) -> int:
        if (file := self._files.get(handle)) is None:
            raise OSError(errno.EBADF, "no such stream")
        return file.fd


def remove(path: bytes) -> None:
    """C's remove, which takes an empty directory too."""
    try:
        os.unlink(path)
    except IsADirectoryError:
        os.rmdir(path)


def _open(path: bytes, flags: int) -> int:
    try:
        return os.open(path, flags, 0o666)
    except OSError as error:
        if error.errno != errno.EMFILE:
            raise
    # The usual soft limit is below what a job may open. Commands inherit it, so it is raised late.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return os.open(path, flags, 0o666)


def _inspect(fd: int) -> File:
    try:
        seekable = os.lseek(fd, 0, os.SEEK_CUR) >= 0
    except OSError:
        seekable = False
    return File(fd, stat.S_ISREG(os.fstat(fd).st_mode), seekable)


def _wait(fd: int, event: int) -> None:
    """Whoever shares a standard stream with us may have made it non-blocking."""
    poll = select.poll()
    poll.register(fd, event)
    poll.poll()
