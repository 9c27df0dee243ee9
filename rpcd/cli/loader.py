"""The `rpcd-loader` command: `rpcd run`, with the manners of LLVM's loaders."""

import fcntl
import os
import shutil
import sys
from typing import NoReturn

from rpcd.cli.arguments import LOADER_FAILED, parse_loader
from rpcd.cli.job import as_stop, run_job
from rpcd.cli.process import perform
from rpcd.control.status import Stop


def main() -> NoReturn:
    perform("rpcd-loader", _load, LOADER_FAILED)


def _load() -> None:
    options = parse_loader(sys.argv[1:])
    path = _keep_stdin() if options.argv[0] == "-" else options.argv[0]
    if options.no_parallelism:
        # Every loader can open this file, and the lock ends with its holder, however that ends.
        fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
    try:
        ending = run_job(options, path, options.print_resource_usage)
    except Stop as failure:
        raise Stop(LOADER_FAILED, failure.message) from failure
    if options.argv[0] == "-":
        ending["message"] = ending["message"].replace(path, "standard input")
    raise as_stop(ending | {"status": LOADER_FAILED} if ending["failed"] else ending)


def _keep_stdin() -> str:
    """A path to a copy, which lasts exactly as long as this process."""
    copy = os.memfd_create("rpcd-image")
    with open(0, "rb", closefd=False) as source, open(copy, "wb", closefd=False) as target:
        shutil.copyfileobj(source, target)
    return f"/proc/{os.getpid()}/fd/{copy}"
