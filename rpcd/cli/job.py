"""From a command's options to a job, and from its ending to an exit status."""

import os
from argparse import Namespace

from rpcd.api.run import run
from rpcd.control.framing import to_text
from rpcd.control.messages import Ending, Job
from rpcd.control.status import Kill, Stop


def run_job(options: Namespace, path: str, print_resources: bool = False) -> Ending:
    job = Job(
        path=_portable(path),
        argv=list(map(_portable, options.argv)),
        environment=_environment(),
        device=options.device,
        blocks=(options.blocks_x, options.blocks_y, options.blocks_z),
        threads=(options.threads_x, options.threads_y, options.threads_z),
        kernels=options.kernels,
        lanes=options.lanes,
        ports=options.ports,
        heap=options.heap,
        timeout=options.timeout,
        include_dirs=list(map(_portable, options.include_dirs)),
        defines=list(map(_portable, options.defines)),
        print_resources=print_resources,
    )
    return run(job)


def as_stop(ending: Ending) -> Stop:
    return (Kill if ending["killed"] else Stop)(ending["status"], ending["message"])


def _portable(word: str) -> str:
    return to_text(os.fsencode(word))


def _environment() -> list[str]:
    """As we were given it. In the C locale Python adds LC_CTYPE to its own."""
    try:
        with open("/proc/self/environ", "rb") as file:
            return [to_text(entry) for entry in file.read().split(b"\0") if b"=" in entry]
    except OSError:
        return [to_text(name + b"=" + value) for name, value in os.environb.items()]
