"""Writes the server's batches, and keeps it told how far they have got."""

import errno
import select
import time
from collections.abc import Iterator, Sequence

from rpcd.caller.files import Files
from rpcd.control.connection import Connection
from rpcd.control.messages import WriteFailure, Written

# Behind a slow reader we report within a batch, so the server can tell slow from stalled.
_REPORT_INTERVAL = 0.1


class Writer:
    def __init__(self, files: Files, server: Connection) -> None:
        self._files = files
        self._server = server
        self._report = Written(size=0, failures=[])
        self._reported_at = 0.0

    def write(self, runs: Sequence[Sequence[int]], data: bytes) -> None:
        """`runs` gives a handle and a size for each piece of `data`."""
        self._reported_at = time.monotonic()
        rest = memoryview(data)
        for handle, size in self._merge(runs):
            self._write_run(handle, rest[:size])
            rest = rest[size:]
        self._send_report()

    def _merge(self, runs: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
        """A regular file takes any size in one piece."""
        current, total = runs[0]
        for handle, size in runs[1:]:
            if handle != current or not self._files.is_regular(handle):
                yield current, total
                current, total = handle, 0
            total += size
        yield current, total

    def _write_run(self, handle: int, data: memoryview) -> None:
        step = len(data) if self._files.is_regular(handle) else select.PIPE_BUF
        while data:
            try:
                size = self._files.write(handle, data[:step])
            except OSError as error:
                size = len(data)
                failure = WriteFailure(handle=handle, errno=error.errno or errno.EIO)
                if failure not in self._report["failures"]:
                    self._report["failures"].append(failure)
            data = data[size:]
            self._report["size"] += size
            if time.monotonic() - self._reported_at > _REPORT_INTERVAL:
                self._send_report()

    def _send_report(self) -> None:
        if self._report["size"]:
            self._server.notify("written", self._report)
        self._report = Written(size=0, failures=[])
        self._reported_at = time.monotonic()
