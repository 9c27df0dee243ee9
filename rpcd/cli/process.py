"""A command's process: one thing done, at most one message, and an exit status."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable
from typing import NoReturn

from rpcd.control.framing import to_bytes
from rpcd.control.status import Kill, Status, Stop

# After a kill, stderr may be the very pipe that nobody reads.
_PATIENCE_AFTER_KILL = 1.0


def perform(name: str, command: Callable[[], None], failure: int = Status.FAILED) -> NoReturn:
    """Exit as `command` says by raising `Stop`, with 0 if it returns, or with `failure`."""
    try:
        _fill_standard_descriptors()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, children have no status.
        command()
        ending = Stop(0)
    except Stop as stop:
        ending = stop
    except KeyboardInterrupt:
        ending = Kill(Status.INTERRUPTED, "interrupted")
    except BrokenPipeError:
        ending = Stop(Status.CLOSED_PIPE)
    except OSError as error:
        ending = Stop(failure, str(error))
    if ending.message:
        _say(
            f"{name}: {ending.message}\n",
            _PATIENCE_AFTER_KILL if isinstance(ending, Kill) else None,
        )
    os._exit(ending.status)  # A thread may be blocked on stdin or stdout.


def _fill_standard_descriptors() -> None:
    """Keep our sockets out of a closed stream's place, with something on which its use fails."""
    for fd, wrong_way in (0, os.O_WRONLY), (1, os.O_RDONLY), (2, os.O_RDONLY):
        try:
            os.fstat(fd)
        except OSError:
            os.set_inheritable(os.open(os.devnull, wrong_way), True)


def _say(text: str, patience: float | None) -> None:
    def write() -> None:
        with contextlib.suppress(OSError), open(2, "wb", closefd=False) as stderr:
            stderr.write(to_bytes(text))

    thread = threading.Thread(target=write, daemon=True)
    thread.start()
    thread.join(patience)
