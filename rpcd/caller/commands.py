"""C's `system`."""

import contextlib
import os
import signal
import threading
from collections.abc import Mapping


class Commands:
    def __init__(self, environment: Mapping[bytes, bytes]) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._running: set[int] = set()
        self._closed = False

    def run(self, command: bytes) -> int:
        """Wait for the shell, and return its raw wait status."""
        with self._lock:
            if self._closed:
                return -1
            pid = os.posix_spawn(
                "/bin/sh",
                [b"sh", b"-c", b"--", command],
                self._environment,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these.
            )
            self._running.add(pid)
        # It stays a zombie until it is out of the set, so `close` cannot hit a reused number.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        with self._lock:
            self._running.remove(pid)
            return os.waitpid(pid, 0)[1]

    def close(self) -> None:
        """The program that waited for these commands has gone: kill them, and what they started."""
        with self._lock:
            self._closed = True
            for pid in self._running:
                _kill_tree(pid)


def _kill_tree(pid: int) -> None:
    """Commands share our process group, to share our terminal, so there is no group to kill."""
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGSTOP)  # so that it neither starts nor reaps a child meanwhile
        with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{pid}/children") as children:
            for child in children.read().split():
                _kill_tree(int(child))
        os.kill(pid, signal.SIGKILL)
