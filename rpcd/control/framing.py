"""JSON-RPC 2.0, one message to a line, with raw bytes and descriptors alongside.

A message may have two members of ours. `"bytes": N` says that N raw bytes follow its newline.
`"fds": K` claims the next K descriptors that came over the socket; the kernel does not keep them
in step with lines, so they queue.
"""

import array
import json
import os
import socket
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rpcd.control.status import Disconnected, Status, Stop

_MAX_LINE = 16 << 20
_MAX_FDS = 16
_READ_SIZE = 256 << 10


class Message(NamedTuple):
    """A request (`method` and `id`), a notification (no `id`) or a reply (no `method`).

    `body` is the params, the result, or a `Stop` for an error. Whoever receives `fds` closes them.
    """

    method: str | None = None
    body: Any = None
    data: bytes = b""
    fds: Sequence[int] = ()
    id: int | None = None


def to_text(name: bytes) -> str:
    """A path, argument or command as JSON can carry it, whatever the locale at either end."""
    return name.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def encode(message: Message) -> bytes:
    """The line that goes before `message.data`."""
    line: dict[str, object] = {"jsonrpc": "2.0"}
    if message.method is not None:
        line["method"] = message.method
        line["params"] = message.body or {}
    elif isinstance(message.body, Stop):
        line["error"] = {"code": message.body.status, "message": message.body.message}
    else:
        line["result"] = message.body
    if message.id is not None:
        line["id"] = message.id
    if message.data:
        line["bytes"] = len(message.data)
    if message.fds:
        line["fds"] = len(message.fds)
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"


def send_some(sock: socket.socket, data: bytes | memoryview, fds: Sequence[int]) -> int:
    """One `sendmsg`, which never raises SIGPIPE."""
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else []
    return sock.sendmsg([data], rights, socket.MSG_NOSIGNAL)


class Decoder:
    """Turns what a socket gives into messages. Anything else on it raises `Disconnected`."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._fds: deque[int] = deque()
        self._line: Mapping[str, Any] | None = None  # of a message whose bytes are still to come

    def receive(self, sock: socket.socket) -> Iterator[Message]:
        """Read from `sock` once, and give the messages that are now whole."""
        fds = array.array("i")
        room = socket.CMSG_SPACE(_MAX_FDS * fds.itemsize)
        try:
            data, ancillary, flags, _ = sock.recvmsg(_READ_SIZE, room, socket.MSG_CMSG_CLOEXEC)
        except ConnectionError as error:
            raise Disconnected(error.strerror) from error
        for _, _, packed in ancillary:
            fds.frombytes(packed)
        self._fds.extend(fds)
        if flags & socket.MSG_CTRUNC:
            raise Disconnected("descriptors were lost; raise the limit on open files (ulimit -n)")
        if not data:
            raise Disconnected("the connection was closed")
        self._buffer += data
        return iter(self._next, None)

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.pop())

    def _next(self) -> Message | None:
        try:
            if self._line is None and not self._take_line():
                return None
            return self._take_message()
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise Disconnected(f"malformed control message: {error!r}") from error

    def _take_line(self) -> bool:
        end = self._buffer.find(b"\n", 0, _MAX_LINE)
        if end < 0:
            if len(self._buffer) >= _MAX_LINE:
                raise ValueError(f"a line of over {_MAX_LINE} bytes")
            return False
        line = json.loads(self._buffer[:end])
        if not isinstance(line, dict):
            raise TypeError("not an object")
        del self._buffer[: end + 1]
        self._line = line
        return True

    def _take_message(self) -> Message | None:
        assert self._line is not None
        line = self._line
        size, count = _member(line, "bytes", int, 0), _member(line, "fds", int, 0)
        if size < 0 or not 0 <= count <= len(self._fds):
            raise ValueError("it claims bytes or descriptors that cannot be there")
        if len(self._buffer) < size:
            return None
        method, number = _member(line, "method", str, None), _member(line, "id", int, None)
        if "error" in line:
            error = _member(line, "error", dict, None)
            body = Stop(_member(error, "code", int, Status.FAILED), str(error["message"]))
        else:
            body = line["result"] if method is None else line.get("params", {})
        with memoryview(self._buffer) as view:
            data = view[:size].tobytes()
        del self._buffer[:size]
        self._line = None
        return Message(method, body, data, [self._fds.popleft() for _ in range(count)], number)


def _member(line: Mapping[str, Any], name: str, kind: type, default: object) -> Any:
    if name in line and type(line[name]) is not kind:
        raise TypeError(f"{name} is not of type {kind.__name__}")
    return line.get(name, default)
