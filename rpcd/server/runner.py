"""A runner as the server sees it: a child process, and the connection to it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys

import trio

from rpcd.control.status import Status, Stop
from rpcd.server.peer import Peer

_TIDY_UP = 1.0  # seconds

_FAULTS = {
    signal.SIGSEGV: "it used a bad address",
    signal.SIGBUS: "it used a bad address",
    signal.SIGFPE: "it divided an integer by zero",
    signal.SIGILL: "it ran a trap or an illegal instruction",
    signal.SIGTRAP: "it ran a trap",
}


class Runner:
    """Making one starts the process. `serve` must then run, and reaps it."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as undo:
            undo.enter_context(ours)
            # The runner dies with the thread that spawned it, so this is not trio's open_process,
            # whose thread expires. In a session of its own, a terminal's signals pass it by.
            arguments = [str(theirs.fileno()), str(os.getpid())]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rpcd.owner.runner", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            self._pidfd = os.pidfd_open(self._process.pid)
            undo.pop_all()
        self.peer = Peer(ours)
        self.pid = self._process.pid
        self._reaped = trio.Event()

    async def serve(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.peer.serve)
                # The socket cannot tell: a child of the runner's may hold it open.
                await trio.lowlevel.wait_readable(self._pidfd)
                self.peer.close()
        finally:
            self.signal(signal.SIGKILL)
            with trio.CancelScope(shield=True):
                await trio.lowlevel.wait_readable(self._pidfd)
            self._process.wait()  # It is a zombie by now.
            os.close(self._pidfd)
            self._reaped.set()

    def signal(self, number: int) -> None:
        """Signal the runner and its children, such as a compiler."""
        if not self._reaped.is_set():  # Until then its number cannot be reused.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    async def terminate(self) -> None:
        """Give a runner that is still compiling a moment to remove its scratch files."""
        self.signal(signal.SIGTERM)
        with trio.move_on_after(_TIDY_UP):
            await self._reaped.wait()
        await self.kill()

    async def kill(self) -> None:
        self.signal(signal.SIGKILL)
        await self._reaped.wait()

    def cause_of_death(self) -> Stop:
        """What to make of a runner that ended by itself. Call it after `kill`."""
        code = self._process.returncode
        if code >= 0:  # The image called the host's exit.
            return Stop(code)
        if -code in _FAULTS:
            name = signal.Signals(-code)
            return Stop(Status.FAULT, f"the program crashed: {_FAULTS[name]} ({name.name})")
        if -code == signal.SIGABRT:
            return Stop(Status.ABORTED, "the program aborted")
        if -code == signal.SIGPIPE:
            return Stop(Status.CLOSED_PIPE)
        return Stop(Status.KILLED, f"the program was killed by signal {-code}")
