"""The entry point: one command, at most one message, and an exit status."""

import contextlib
import os
import signal
import sys
import threading
from argparse import Namespace
from typing import NoReturn

from rpcd.cli import arguments
from rpcd.control.framing import to_bytes, to_text
from rpcd.control.messages import Job
from rpcd.control.status import Kill, Status, Stop

# After a kill, stderr may be the very pipe that nobody reads.
_PATIENCE_AFTER_KILL = 1.0


def main() -> NoReturn:
    try:
        _fill_standard_descriptors()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, children have no status.
        options = arguments.parse(sys.argv[1:])
        {"run": _run, "build": _build, "include-dir": _include_dir}[options.command](options)
        ending = Stop(0)
    except Stop as stop:
        ending = stop
    except KeyboardInterrupt:
        ending = Kill(Status.INTERRUPTED, "interrupted")
    except OSError as error:
        ending = Stop(Status.FAILED, str(error))
    if ending.message:
        _say(ending)
    os._exit(ending.status)  # A thread may be blocked on stdin or stdout.


def _run(options: Namespace) -> NoReturn:
    from rpcd.api.run import run

    ending = run(
        Job(
            argv=_portable(options.argv),
            environment=_environment(),
            device=options.device,
            blocks=(options.blocks_x, options.blocks_y, options.blocks_z),
            threads=(options.threads_x, options.threads_y, options.threads_z),
            kernels=options.kernels,
            lanes=options.lanes,
            ports=options.ports,
            heap=options.heap,
            timeout=options.timeout,
            include_dirs=_portable(options.include_dirs),
            defines=_portable(options.defines),
        )
    )
    raise (Kill if ending["killed"] else Stop)(ending["status"], ending["message"])


def _build(options: Namespace) -> None:
    from rpcd.driver import DriverError
    from rpcd.owner.build import build_image, describe

    build = describe(options.sources, options.include_dirs, options.defines)
    try:
        build_image(build, options.arch, options.output)
    except DriverError as error:
        raise Stop(Status.FAILED, str(error)) from error


def _include_dir(_: Namespace) -> None:
    from rpcd.driver import include_dir

    os.write(1, bytes(include_dir()) + b"\n")


def _portable(words: list[str]) -> list[str]:
    return [to_text(os.fsencode(word)) for word in words]


def _environment() -> list[str]:
    """As we were given it. In the C locale Python adds LC_CTYPE to its own."""
    try:
        with open("/proc/self/environ", "rb") as file:
            return [to_text(entry) for entry in file.read().split(b"\0") if b"=" in entry]
    except OSError:
        return [to_text(name + b"=" + value) for name, value in os.environb.items()]


def _fill_standard_descriptors() -> None:
    """Keep our sockets out of a closed stream's place, with something on which its use fails."""
    for fd, wrong_way in (0, os.O_WRONLY), (1, os.O_RDONLY), (2, os.O_RDONLY):
        try:
            os.fstat(fd)
        except OSError:
            os.set_inheritable(os.open(os.devnull, wrong_way), True)


def _say(ending: Stop) -> None:
    def write() -> None:
        with contextlib.suppress(OSError), open(2, "wb", closefd=False) as stderr:
            stderr.write(to_bytes(f"rpcd: {ending.message}\n"))

    thread = threading.Thread(target=write, daemon=True)
    thread.start()
    thread.join(_PATIENCE_AFTER_KILL if isinstance(ending, Kill) else None)
