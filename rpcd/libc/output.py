"""The one ordered, bounded queue that all of an attachment's writes go through."""

import select
from collections import deque
from collections.abc import Callable

from rpcd.control.framing import Message
from rpcd.control.messages import STDERR
from rpcd.libc.link import Link


class Output:
    """Gathers writes into batches for the caller, and counts what it has not yet written.

    It is also the `Link` for everything else that is asked of the caller, which thereby follows
    the writes before it.
    """

    def __init__(self, caller: Link, limit: int) -> None:
        self._caller = caller
        self._texts: list[bytes] = []
        self._runs: list[list[int]] = []  # [handle, size]: whole texts that go out in one write
        self._waiting: deque[Callable[[], None]] = deque()
        self._hints: set[str] = set()
        self.limit: float = limit
        self.unwritten = 0

    def put(self, handle: int, text: bytes) -> None:
        size = len(text)
        self.unwritten += size
        self._texts.append(text)
        # Only up to PIPE_BUF does a write stay whole when other processes share the pipe.
        if self._runs and (run := self._runs[-1])[0] == handle and run[1] + size <= select.PIPE_BUF:
            run[1] += size
        else:
            self._runs.append([handle, size])

    def hint(self, topic: str, text: str) -> None:
        """Tell the user why a call failed, once for each topic. Devices have no errno."""
        if topic not in self._hints:
            self._hints.add(topic)
            self.put(STDERR, f"rpcd: {text}\n".encode())

    def when_room(self, write: Callable[[], None]) -> None:
        """Call `write` once `unwritten` is below `limit`, after those that came before it."""
        self._waiting.append(write)

    def flush(self) -> None:
        if self._texts:
            self._caller.post("write", {"runs": self._runs}, b"".join(self._texts))
            self._texts, self._runs = [], []

    def post(
        self,
        method: str,
        params: object = None,
        data: bytes = b"",
        on_reply: Callable[[Message], None] | None = None,
    ) -> None:
        self.flush()
        self._caller.post(method, params, data, on_reply)

    def written(self, size: int) -> None:
        """The caller is done with `size` more bytes."""
        self.unwritten -= size
        while self._waiting and self.unwritten < self.limit:
            self._waiting.popleft()()
        self.flush()

    def release(self) -> None:
        """The device is gone, so nothing more can come: let in all that waits."""
        self.limit = float("inf")
        self.written(0)
