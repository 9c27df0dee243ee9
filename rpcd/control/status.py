"""How a job ends."""

from enum import IntEnum


class Status(IntEnum):
    """Exit statuses other than the program's own. Most are what a shell would report."""

    USAGE = 2
    TIMEOUT = 124
    FAILED = 125  # rpcd itself could not do what was asked
    INTERRUPTED = 130
    ABORTED = 134
    KILLED = 137
    FAULT = 139
    CLOSED_PIPE = 141


class Stop(Exception):
    """A reason to end a job: its exit status, and what to tell the user, if anything.

    It is also the error of a request, where the status is the JSON-RPC error code.
    """

    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(message)
        self.status = int(status)
        self.message = message


class Kill(Stop):
    """A stop from outside. Whoever asked for it will not wait for ever on a stalled reader."""


class Disconnected(Exception):
    """The other end of a connection has gone."""
