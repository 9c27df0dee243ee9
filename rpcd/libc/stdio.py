"""The opcodes of <stdio.h>, printf aside."""

import struct
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import repeat

from rpcd.libc.link import Handler, Link, ask, c_string
from rpcd.libc.stream import Stream
from rpcd.libc.streams import Streams
from rpcd.wire.opcodes import Opcode
from rpcd.wire.pump import Port, ProtocolError

# A C int fills only the low half of its word.
_SIZE_AND_HANDLE = struct.Struct("<QQ")
_INT_AND_HANDLE = struct.Struct("<i4xQ")
_SEEK = struct.Struct("<Qqi")


class Stdio:
    def __init__(self, streams: Streams, caller: Link, max_string: int) -> None:
        self._streams = streams
        self._caller = caller
        self._max_string = max_string

    def handlers(self) -> dict[Opcode, Handler]:
        streams = self._streams
        return {
            Opcode.WRITE_TO_STDOUT: partial(self._write, streams.stdout),
            Opcode.WRITE_TO_STDERR: partial(self._write, streams.stderr),
            Opcode.WRITE_TO_STREAM: self._fwrite,
            Opcode.WRITE_TO_STDOUT_NEWLINE: self._puts,
            Opcode.READ_FROM_STREAM: self._fread,
            Opcode.READ_FGETS: self._fgets,
            Opcode.OPEN_FILE: self._fopen,
            Opcode.CLOSE_FILE: partial(_for_each_handle, streams.close),
            Opcode.FFLUSH: partial(_for_each_handle, streams.flush),
            Opcode.FTELL: partial(_for_each_handle, lambda port, at: streams[at].tell(port)),
            Opcode.FERROR: partial(_for_each_handle, lambda port, at: streams[at].ferror(port)),
            Opcode.FEOF: self._feof,
            Opcode.CLEARERR: self._clearerr,
            Opcode.FSEEK: self._fseek,
            Opcode.UNGETC: self._ungetc,
            Opcode.REMOVE: self._remove,
            Opcode.RENAME: self._rename,
        }

    async def _write(self, stream: Stream, port: Port) -> None:
        texts = await port.recv_strings()
        await port.send(_counts(await self._streams.write(port, repeat(stream), texts)))

    async def _fwrite(self, port: Port) -> None:
        streams = [self._streams[handle] for handle in await port.recv()]
        texts = await port.recv_strings()
        await port.send(_counts(await self._streams.write(port, streams, texts)))

    async def _puts(self, port: Port) -> None:
        lines = [text + b"\n" for text in await port.recv_strings()]
        stdout = repeat(self._streams.stdout)
        await port.send(_counts(await self._streams.write(port, stdout, lines)))

    async def _fread(self, port: Port) -> None:
        requests = map(_SIZE_AND_HANDLE.unpack_from, await port.recv_slots())
        texts = [await self._read(port, handle, size, line=False) for size, handle in requests]
        await port.send_strings(texts)
        await port.send([len(text) for text in texts])

    async def _fgets(self, port: Port) -> None:
        lines = []
        for size, handle in map(_INT_AND_HANDLE.unpack_from, await port.recv_slots()):
            line = await self._read(port, handle, size - 1, line=True) if size > 1 else b""
            lines.append(c_string(line) + b"\0" if line or size == 1 else b"")
        await port.send_strings(lines)

    async def _read(self, port: Port, handle: int, size: int, *, line: bool) -> bytes:
        text = await self._streams[handle].read(port, min(size, self._max_string + 1), line=line)
        if len(text) > self._max_string:
            raise ProtocolError(
                f"port {port.index}, opcode {port.opcode:#x}: a read of {size} bytes "
                f"is over the limit of {self._max_string}"
            )
        return text

    async def _fopen(self, port: Port) -> None:
        paths = map(c_string, await port.recv_strings())
        modes = map(c_string, await port.recv_slots())
        requests = zip(paths, modes, strict=True)
        await port.send([await self._streams.open(port, path, mode) for path, mode in requests])

    async def _feof(self, port: Port) -> None:
        await port.send([self._streams[handle].eof for handle in await port.recv()])

    async def _clearerr(self, port: Port) -> None:
        for handle in await port.recv():
            stream = self._streams[handle]
            stream.eof = stream.error = False
        await port.send()

    async def _fseek(self, port: Port) -> None:
        requests = map(_SEEK.unpack_from, await port.recv_slots())
        await port.send([await self._streams[at].seek(port, *where) for at, *where in requests])

    async def _ungetc(self, port: Port) -> None:
        requests = map(_INT_AND_HANDLE.unpack_from, await port.recv_slots())
        await port.send([self._streams[at].ungetc(character) for character, at in requests])

    async def _remove(self, port: Port) -> None:
        paths = await port.recv_strings()
        await port.send([await self._on_paths(port, "remove", path) for path in paths])

    async def _rename(self, port: Port) -> None:
        pairs = zip(await port.recv_strings(), await port.recv_strings(), strict=True)
        await port.send([await self._on_paths(port, "rename", old, new) for old, new in pairs])

    async def _on_paths(self, port: Port, method: str, *paths: bytes) -> int:
        reply = await ask(port, self._caller, method, {}, b"\0".join(map(c_string, paths)))
        return -1 if reply.body < 0 else 0


async def _for_each_handle(act: Callable[[Port, int], Awaitable[int]], port: Port) -> None:
    await port.send([await act(port, handle) for handle in await port.recv()])


def _counts(results: list[int]) -> list[int]:
    """Where printf gives EOF, fwrite gives 0."""
    return results if min(results) >= 0 else [max(0, result) for result in results]
