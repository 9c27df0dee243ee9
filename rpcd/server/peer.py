"""The server's end of a connection to a caller or an owner."""

import itertools
import os
import socket
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import msgspec
import trio

from rpcd import __version__
from rpcd.control.framing import Decoder, Message, encode, send_some
from rpcd.control.messages import Hello
from rpcd.control.status import Disconnected, Status, Stop

T = TypeVar("T")

_METHOD_NOT_FOUND = -32601


class WithFds(NamedTuple):
    """A result that comes with descriptors. They stay the method's own."""

    result: object
    fds: Sequence[int]


Method: TypeAlias = Callable[[Message], Awaitable[object]]
"""Runs in a task of its own. Returns the result, or raises `Stop` for an error."""


def parse(message: Message, shape: type[T]) -> T:
    try:
        return msgspec.convert(message.body, shape)
    except msgspec.ValidationError as error:
        what = message.method or "reply"
        raise Stop(Status.FAILED, f"bad control message ({what}): {error}") from error


class Peer:
    """Owns `sock`. Nothing is received, and little is sent, unless `serve` is running."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.methods: dict[str, Method] = {"hello": self._hello}
        # These are called at once, so they are in order with replies. Methods are not.
        self.notifications: dict[str, Callable[[Message], None]] = {}
        self._sock = sock
        self._ids = itertools.count(1)
        self._on_reply: dict[int | None, Callable[[Message], None]] = {}
        self._unsent: deque[tuple[memoryview, list[int]]] = deque()
        self._backed_up = trio.Event()
        self._requests = trio.lowlevel.ParkingLot()
        self._serving = trio.CancelScope()
        self._lost: str | None = None

    async def serve(self) -> None:
        """Answer until either end hangs up, then cancel the methods that are still running."""
        decoder = Decoder()
        try:
            with self._serving:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._send_backlog)
                    await self._receive(decoder, nursery)
        finally:
            self.close()
            decoder.close()
            self._sock.close()

    def close(self, reason: str = "the connection was closed") -> None:
        self._lost = self._lost or reason
        self._serving.cancel()
        self._on_reply.clear()
        self._requests.unpark_all()
        while self._unsent:
            _close_all(self._unsent.pop()[1])

    def post(
        self,
        method: str,
        params: object = None,
        data: bytes = b"",
        on_reply: Callable[[Message], None] | None = None,
        fds: Sequence[int] = (),
    ) -> None:
        """Queue a request, or without `on_reply` a notification. The caller bounds how many."""
        number = None
        if on_reply is not None and not self._lost:
            number = next(self._ids)
            self._on_reply[number] = on_reply
        self._send(Message(method, params, data, fds, number))

    async def request(self, method: str, params: object = None, fds: Sequence[int] = ()) -> Message:
        """Wait for the reply. Raises its error as `Stop`, or `Disconnected`."""
        replies: list[Message] = []

        def on_reply(reply: Message) -> None:
            replies.append(reply)
            self._requests.unpark_all()

        self.post(method, params, on_reply=on_reply, fds=fds)
        while not replies:
            if self._lost:
                raise Disconnected(self._lost)
            await self._requests.park()
        if isinstance(replies[0].body, Stop):
            raise replies[0].body
        return replies[0]

    async def _hello(self, request: Message) -> Hello:
        if (version := parse(request, Hello)["version"]) != __version__:
            raise Stop(Status.FAILED, f"the server is rpcd {__version__}, and this is {version}")
        return Hello(version=__version__)

    async def _receive(self, decoder: Decoder, nursery: trio.Nursery) -> None:
        while True:
            await trio.lowlevel.wait_readable(self._sock)
            try:
                for message in decoder.receive(self._sock):
                    self._dispatch(message, nursery)
            except BlockingIOError:
                pass
            except (Disconnected, Stop) as error:
                self.close(str(error))

    def _dispatch(self, message: Message, nursery: trio.Nursery) -> None:
        if message.method is not None and message.method not in self.notifications:
            nursery.start_soon(self._answer, message, name=message.method)
            return
        _close_all(message.fds)
        if message.method is not None:
            self.notifications[message.method](message)
        elif on_reply := self._on_reply.pop(message.id, None):
            on_reply(message)

    async def _answer(self, request: Message) -> None:
        try:
            if request.method not in self.methods:
                raise Stop(_METHOD_NOT_FOUND, f"no such method: {request.method}")
            result = await self.methods[request.method](request)
        except Stop as error:
            result = error
        finally:
            _close_all(request.fds)
        if request.id is not None:
            body, fds = result if isinstance(result, WithFds) else (result, ())
            self._send(Message(None, body, b"", fds, request.id))

    def _send(self, message: Message) -> None:
        if self._lost:
            return
        backlog = bool(self._unsent)
        self._unsent.append((memoryview(encode(message)), [os.dup(fd) for fd in message.fds]))
        if message.data:
            self._unsent.append((memoryview(message.data), []))
        if not backlog and not self._send_now():
            self._backed_up.set()

    def _send_now(self) -> bool:
        """False if the socket filled up first."""
        while self._unsent:
            data, fds = self._unsent[0]
            try:
                sent = send_some(self._sock, data, fds)
            except BlockingIOError:
                return False
            except OSError as error:
                self.close(str(error))
                break
            _close_all(fds)
            if sent < len(data):
                self._unsent[0] = data[sent:], []
            else:
                self._unsent.popleft()
        return True

    async def _send_backlog(self) -> None:
        while True:
            await self._backed_up.wait()
            while not self._send_now():
                await trio.lowlevel.wait_writable(self._sock)
            self._backed_up = trio.Event()


def _close_all(fds: Sequence[int]) -> None:
    for fd in fds:
        os.close(fd)
