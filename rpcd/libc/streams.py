"""An attachment's open streams, by handle."""

import errno
import itertools
import os
from collections.abc import Iterable

import outcome

from rpcd.control.framing import to_text
from rpcd.control.messages import STDERR, STDIN, STDOUT, Written
from rpcd.libc.link import ask
from rpcd.libc.output import Output
from rpcd.libc.stream import EOF, Stream
from rpcd.wire.pump import Port

_TAG_BITS = 0b11

_MODES = {
    b"r": os.O_RDONLY,
    b"w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    b"a": os.O_WRONLY | os.O_CREAT | os.O_APPEND,
}


class Streams:
    def __init__(self, output: Output, max_open: int) -> None:
        self._output = output
        self._max_open = max_open
        self._handles = itertools.count(4, 4)  # never reused, and with no tag bits
        self._opening = 0
        self._open = {
            STDIN: Stream(output, STDIN, "standard input", readable=True),
            STDOUT: Stream(output, STDOUT, "standard output", writable=True),
            STDERR: Stream(output, STDERR, "standard error", writable=True),
        }
        self.stdout = self._open[STDOUT]
        self.stderr = self._open[STDERR]
        self.pipe_closed = False  # A local program would have got SIGPIPE.

    def __getitem__(self, handle: int) -> Stream:
        """The stream for a raw or tagged handle. If there is none, one on which all calls fail."""
        stream = self._open.get(handle & _TAG_BITS or handle)
        if stream is None:
            stream = Stream(self._output, 0, "no stream")
            stream.error = True
        return stream

    async def open(self, port: Port, path: bytes, mode: bytes) -> int:
        flags = _open_flags(mode)
        if flags is None:
            return 0
        if len(self._open) - 3 + self._opening >= self._max_open:
            self._output.hint("files", f"fopen failed: {self._max_open} files are open; close some")
            return 0

        handle = next(self._handles)
        self._opening += 1
        try:
            params = {"handle": handle, "flags": flags}
            opened = (await ask(port, self._output, "open", params, path)).body
        finally:
            self._opening -= 1
        if opened == -errno.EMFILE:
            self._output.hint("files", "fopen failed: too many open files; raise ulimit -n")
        if opened < 0:
            return 0

        access = flags & os.O_ACCMODE
        self._open[handle] = Stream(
            self._output,
            handle,
            to_text(path),
            readable=access != os.O_WRONLY,
            writable=access != os.O_RDONLY,
            seekable=bool(opened),
        )
        return handle

    async def close(self, port: Port, handle: int) -> int:
        if handle & _TAG_BITS or handle not in self._open:
            return EOF
        # It stays in the table meanwhile, because its last writes may yet fail.
        result = await self._open[handle].close(port)
        self._open.pop(handle, None)
        return result

    async def flush(self, port: Port, handle: int) -> int:
        if handle == 0:
            await ask(port, self._output, "sync", {})
            return min(stream.take_failure() for stream in self._open.values())
        stream = self[handle]
        return await stream.flush(port) if stream.handle else EOF

    async def write(
        self, port: Port, streams: Iterable[Stream], texts: Iterable[bytes | None]
    ) -> list[int]:
        """Queue one call's texts together. Nothing is taken from `texts` until there is room."""
        results = map(Stream.write, streams, texts)
        if self._output.unwritten < self._output.limit:
            return list(results)
        self._output.when_room(lambda: port.unpark(outcome.capture(list, results)))
        written: outcome.Maybe[list[int]] = await port.park()
        return written.unwrap()

    def written(self, report: Written) -> None:
        """Take the caller's report."""
        for failure in report["failures"]:
            self[failure["handle"]].write_failed(failure["errno"])
        self._output.written(report["size"])
        if any(failure["errno"] == errno.EPIPE for failure in report["failures"]):
            self.pipe_closed = True

    def unreported_failures(self) -> list[str]:
        """The failed writes that the program never heard of. A closed pipe has its own status."""
        return [
            f"could not write to {stream.name}: {os.strerror(stream.unreported)}"
            for stream in self._open.values()
            if stream.unreported and stream.unreported != errno.EPIPE
        ]

    def release(self) -> None:
        """The program has ended: leave what it did not read of stdin to the next one."""
        self._open[STDIN].give_back()


def _open_flags(mode: bytes) -> int | None:
    flags = _MODES.get(mode[:1])
    if flags is None:
        return None
    if b"+" in mode:
        flags = flags & ~os.O_ACCMODE | os.O_RDWR
    if b"x" in mode and flags & os.O_CREAT:
        flags |= os.O_EXCL
    return flags
