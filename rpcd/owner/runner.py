"""The runner: a disposable process that owns one job's context, and dies with its server.

The server starts it as `python -m rpcd.owner.runner SOCKET_FD SERVER_PID`.
"""

import contextlib
import ctypes
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue

from rpcd.control.connection import Connection
from rpcd.control.framing import Message, to_bytes
from rpcd.control.messages import Job, Prepared, environment_of
from rpcd.control.status import Disconnected, Status, Stop
from rpcd.driver import Context, DeviceAbort, DeviceFault, DriverError, Format
from rpcd.owner import cache, drivers, formats, loader
from rpcd.owner.build import describe

_PR_SET_PDEATHSIG = 1
_HostFunction = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)
_libc = ctypes.CDLL(None)


class Runner:
    _job: Job
    _context: Context
    _path: Path

    def __init__(self, server: Connection) -> None:
        self._server = server
        self._until_loaded = contextlib.ExitStack()
        self._steps: SimpleQueue[Message | None] = SimpleQueue()
        self._host_calls: SimpleQueue[Message] = SimpleQueue()

    def serve(self) -> None:
        threading.Thread(target=self._call_host_functions, daemon=True).start()
        self._server.start(self._route)
        steps: dict[str | None, Callable[[Message], object]]
        steps = {"prepare": self._prepare, "launch": self._launch}
        for request in iter(self._steps.get, None):
            self._server.reply(request, _result_of(steps[request.method], request))

    def _route(self, request: Message | None) -> None:
        if request is not None and request.method == "host_call":
            self._host_calls.put(request)
        else:
            self._steps.put(request)

    def _prepare(self, request: Message) -> Prepared:
        """All that comes before the job's time starts: choose a device, and compile."""
        job = self._job = request.body
        _adopt(job, *request.fds)
        program = _local(job["path"])
        format = formats.identify(program)
        choice = drivers.choose(job["device"], program, format)
        self._context = choice.driver.open(choice.device)
        self._path = Path(program)
        if format is Format.SOURCE:
            include_dirs, defines = (list(map(_local, job[k])) for k in ("include_dirs", "defines"))
            build = describe([program], include_dirs, defines)
            compiler = self._context.compiler(job["lanes"])
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Unwinding tidies up.
            self._path = self._until_loaded.enter_context(cache.compiled(compiler, build))
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        return Prepared(driver=choice.name, devices=choice.devices, device=choice.device)

    def _launch(self, _: Message) -> int:
        with self._until_loaded:
            image = self._context.load(self._path, self._job["lanes"])
        return loader.run_program(self._server, self._context, image, self._job)

    def _call_host_functions(self) -> None:
        """One at a time, as in LLVM. The address is the image's word, and a bad one crashes us."""
        while True:
            request = self._host_calls.get()
            argument = ctypes.create_string_buffer(request.data)
            self._server.reply(request, _HostFunction(request.body["function"])(argument))


def _result_of(step: Callable[[Message], object], request: Message) -> object:
    try:
        return step(request)
    except Stop as cause:
        return cause
    except DriverError as error:
        return Stop(Status.FAILED, str(error))
    except DeviceAbort as abort:
        return Stop(Status.ABORTED, f"the program aborted: {abort}")
    except DeviceFault as fault:
        return Stop(Status.FAULT, f"the program crashed: {fault}")
    except Exception as error:  # Dying of it would pass for the program's own exit(1).
        return Stop(Status.FAILED, f"the runner failed to {request.method} the job: {error!r}")


def _adopt(job: Job, directory: int, stdout: int, stderr: int) -> None:
    os.fchdir(directory)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for fd in (directory, stdout, stderr):
        os.close(fd)
    os.environ.clear()
    os.environb.update(environment_of(job))


def _local(text: str) -> str:
    """Text from a message, as this process's file system encoding spells it."""
    return os.fsdecode(to_bytes(text))


def main(socket_fd: int, server_pid: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() == server_pid:  # Otherwise it died before we asked.
        # What runs here is a C program, and expects C's defaults.
        for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.set_inheritable(socket_fd, False)
        with contextlib.suppress(Disconnected, SystemExit):
            Runner(Connection(socket.socket(fileno=socket_fd))).serve()
    os._exit(Status.FAILED)  # A kernel may be running, and would hold up a tidier exit.


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
