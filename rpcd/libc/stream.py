"""C's FILE, over a descriptor that the caller holds.

The read buffer and the indicators live here, so `fgetc`, `fgets`, `ungetc` and `feof` seldom cost
a message. Writes are not buffered: they go straight to the output queue.
"""

import os
from collections import deque
from typing import Any

from rpcd.control.framing import Message
from rpcd.libc.link import ask
from rpcd.libc.output import Output
from rpcd.wire.pump import Port

EOF = -1

_READ_AHEAD = 64 << 10
_LARGEST_READ = 4 << 20


class Stream:
    """Each method has the result of the C function that it is named after."""

    def __init__(
        self,
        output: Output,
        handle: int,
        name: str,
        *,
        readable: bool = False,
        writable: bool = False,
        seekable: bool = True,
    ) -> None:
        self.handle = handle
        self.name = name
        self.eof = False
        self.error = False
        self.unreported: int | None = None  # errno of a failed write that the program has not seen
        self._output = output
        self._readable = readable
        self._writable = writable
        self._seekable = seekable
        self._buffer = bytearray()  # read ahead or pushed back
        self._turns: deque[Port] = deque()  # the first has the stream, and the others wait

    def write(self, text: bytes | None) -> int:
        """The size of `text`, or EOF. None stands for text that could not be made."""
        if not text:
            return EOF if text is None else 0
        if self.unreported is not None or not self._writable:
            self.error, self.unreported = True, None
            return EOF
        if self._buffer and not self._turns:  # Otherwise the buffer is another call's.
            self.give_back()
        self._output.put(self.handle, text)
        return len(text)

    def write_failed(self, errno: int) -> None:
        self.error, self.unreported = True, errno

    def take_failure(self) -> int:
        """EOF if a write has failed since the program last heard, and otherwise 0."""
        failed, self.unreported = self.unreported, None
        return EOF if failed else 0

    async def read(self, port: Port, size: int, *, line: bool = False) -> bytes:
        """Up to `size` bytes; with `line`, no further than a newline."""
        try:
            await self._enter(port)
            searched = 0
            while True:
                if line and (newline := self._buffer.find(b"\n", searched, size)) >= 0:
                    size = newline + 1
                searched = len(self._buffer)
                if searched >= size or not await self._fill(port, 0 if line else size - searched):
                    break
            with memoryview(self._buffer) as view:
                data = view[:size].tobytes()
            del self._buffer[:size]
            return data
        finally:
            self._leave(port)

    def ungetc(self, character: int) -> int:
        if character == EOF or not self._readable:
            return EOF
        self._buffer.insert(0, character & 0xFF)
        self.eof = False
        return character & 0xFF

    async def seek(self, port: Port, offset: int, origin: int) -> int:
        if origin not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            return -1
        try:
            await self._enter(port)
            if origin == os.SEEK_CUR:
                offset -= len(self._buffer)
            reply = await self._ask(port, "seek", offset=offset, origin=origin)
            if reply.body < 0:
                return -1
            self._buffer.clear()
            self.eof = False
            return 0
        finally:
            self._leave(port)

    async def tell(self, port: Port) -> int:
        try:
            await self._enter(port)
            reply = await self._ask(port, "seek", offset=0, origin=os.SEEK_CUR)
            return max(-1, int(reply.body) - len(self._buffer))
        finally:
            self._leave(port)

    async def flush(self, port: Port) -> int:
        if self._buffer:  # POSIX: the descriptor goes back to where the program is, if it can.
            await self.seek(port, 0, os.SEEK_CUR)
        await self._settle(port)
        return self.take_failure()

    async def ferror(self, port: Port) -> int:
        await self._settle(port)
        self.take_failure()
        return int(self.error)

    async def close(self, port: Port) -> int:
        try:
            await self._enter(port)
            self.give_back()
            self._readable = self._writable = False
            self._buffer.clear()
            reply = await self._ask(port, "close")
            return EOF if self.take_failure() or reply.body < 0 else 0
        finally:
            self._leave(port)

    def give_back(self) -> None:
        """Undo reading ahead, so that the descriptor stands where the program thinks it does."""
        if self._buffer and self._seekable:
            self._output.post("unread", {"handle": self.handle, "size": len(self._buffer)})
            self._buffer.clear()

    async def _fill(self, port: Port, wanted: int) -> bool:
        if not self._readable:
            self.error = True
        elif not self.eof:
            size = min(max(wanted, _READ_AHEAD), _LARGEST_READ)
            reply = await self._ask(port, "read", size=size)
            self._buffer += reply.data
            self.error |= reply.body < 0
            self.eof = reply.body == 0
            return bool(reply.data)
        return False

    async def _settle(self, port: Port) -> None:
        """Wait until we know how the writes so far have gone."""
        if self._writable:
            await self._ask(port, "sync")

    async def _ask(self, port: Port, method: str, **params: Any) -> Message:
        return await ask(port, self._output, method, {"handle": self.handle, **params})

    async def _enter(self, port: Port) -> None:
        """Take the stream, as `flockfile` does. Calls get it in the order they came."""
        self._turns.append(port)
        if len(self._turns) > 1:
            await port.park()

    def _leave(self, port: Port) -> None:
        had_it = self._turns[0] is port  # Not so if the call was dropped while it waited.
        self._turns.remove(port)
        if had_it and self._turns:
            self._turns[0].unpark(None)
