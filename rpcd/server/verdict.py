"""Why a job or attachment ends. The first cause sets the status."""

import trio

from rpcd.control.status import Kill, Stop


class Verdict:
    def __init__(self) -> None:
        self.cause: Stop | None = None
        self.kill: Kill | None = None  # even if another cause came first
        self.stopped = trio.Event()
        self.killed = trio.Event()

    def stop(self, cause: Stop) -> None:
        self.cause = self.cause or cause
        self.stopped.set()
        if isinstance(cause, Kill):
            self.kill = self.kill or cause
            self.killed.set()
