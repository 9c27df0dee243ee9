"""Run a program as if it were this process."""

import os
import socket

from rpcd.api import signals
from rpcd.caller.caller import Caller
from rpcd.control.connection import Connection
from rpcd.control.limits import Limits
from rpcd.control.messages import Ending, Job, environment_of
from rpcd.control.status import Disconnected, Status, Stop


def run(job: Job) -> Ending:
    """Lend the job our streams, directory and signals, and wait for it. Raises `Stop`.

    The process must exit afterwards: its signals stay blocked, and a thread may still be reading.
    """
    held = signals.hold()

    from rpcd.server import embedded  # Importing trio is most of our start-up time.

    ours, theirs = socket.socketpair()
    server_thread = embedded.start(theirs, Limits())
    server = Connection(ours)
    caller = Caller(server, environment_of(job))
    relay = signals.Relay(held, server)
    directory = os.open(".", os.O_PATH | os.O_DIRECTORY)
    try:
        caller.start()
        relay.start()
        ending: Ending = server.request("run", job, [directory, 1, 2]).body
    except Disconnected as error:
        raise Stop(Status.FAILED, f"lost the server: {error}") from error
    finally:
        os.close(directory)
        caller.close()
        server_thread.join()
        relay.close()
    return ending
