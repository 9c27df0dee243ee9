"""The params and results of control methods. docs/architecture.md says who sends which."""

from typing import TypedDict

from rpcd.control.framing import to_bytes

# The handles of the standard streams, which are also LLVM's tags for them.
STDIN, STDOUT, STDERR = 1, 2, 3


class Hello(TypedDict):
    version: str


class Job(TypedDict):
    """Params of `run` and `prepare`, which come with the caller's directory, stdout and stderr."""

    path: str
    argv: list[str]  # the program as the user named it, then its arguments
    environment: list[str]  # NAME=VALUE
    device: str
    blocks: tuple[int, int, int]
    threads: tuple[int, int, int]
    kernels: list[str]
    lanes: int | None
    ports: int | None
    heap: int
    timeout: float | None
    include_dirs: list[str]
    defines: list[str]
    print_resources: bool


def environment_of(job: Job) -> dict[bytes, bytes]:
    pairs = (to_bytes(entry).partition(b"=") for entry in job["environment"])
    return {name: value for name, _, value in pairs if name}


class Cause(TypedDict):
    """Params of `kill`."""

    status: int
    message: str


class Ending(Cause):
    """Result of `run`."""

    killed: bool  # at some point, even if the status has an earlier cause
    failed: bool  # The status is rpcd's 125, and not the program's own.


class Prepared(TypedDict):
    """Result of `prepare`: the job's driver, all its devices, and the one to use."""

    driver: str
    devices: list[str]
    device: str


class Heap(TypedDict):
    address: int
    size: int


class ChannelShape(TypedDict):
    """Params of `channel`, whose reply comes with the channel's memfd and the doorbell."""

    llvm: int
    ports: int
    lanes: int
    rings: bool


class WriteFailure(TypedDict):
    handle: int
    errno: int


class Written(TypedDict):
    """Params of `written`: how many more bytes the caller is done with, and what went wrong."""

    size: int
    failures: list[WriteFailure]
