"""The `rpcd` command. Each of its commands imports what it alone needs."""

import os
import signal
import sys
from argparse import Namespace
from typing import NoReturn

from rpcd.cli import arguments
from rpcd.cli.process import perform
from rpcd.control.status import Status, Stop


def main() -> NoReturn:
    perform("rpcd", _dispatch)


def _dispatch() -> None:
    options = arguments.parse(sys.argv[1:])
    commands = {"run": _run, "build": _build, "include-dir": _include_dir, "doctor": _doctor}
    commands[options.command](options)


def _run(options: Namespace) -> None:
    from rpcd.cli.job import as_stop, run_job

    raise as_stop(run_job(options, options.argv[0]))


def _build(options: Namespace) -> None:
    from rpcd.driver import DriverError
    from rpcd.owner.build import build_image, describe

    signal.signal(signal.SIGTERM, _terminated)  # Unwinding removes the drafts.
    build = describe(options.sources, options.include_dirs, options.defines)
    try:
        build_image(build, options.arch, options.output, options.depfile)
    except DriverError as error:
        raise Stop(Status.FAILED, str(error)) from error


def _terminated(*_: object) -> None:
    raise Stop(128 + signal.SIGTERM, "ended by SIGTERM")


def _include_dir(_: Namespace) -> None:
    from rpcd.driver import include_dir

    os.write(1, bytes(include_dir()) + b"\n")


def _doctor(_: Namespace) -> None:
    from rpcd.cli.doctor import examine

    if examine():
        raise Stop(1)
