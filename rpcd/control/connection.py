"""A blocking connection to the server, for callers and owners, which do without trio."""

import contextlib
import itertools
import socket
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from rpcd import __version__
from rpcd.control.framing import Decoder, Message, encode, send_some
from rpcd.control.messages import Hello
from rpcd.control.status import Disconnected, Stop


class Connection:
    """Any thread may use it. It owns `sock`, and reads from it on a thread of its own."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._sending = threading.Lock()
        self._ids = itertools.count(1)
        self._replies: dict[int | None, SimpleQueue[Message | None]] = {}
        self._lost: str | None = None

    def start(self, on_request: Callable[[Message | None], None]) -> None:
        """Greet the server. `on_request` must not block, and gets None when the server has gone."""
        threading.Thread(target=self._read, args=[on_request], daemon=True).start()
        self.request("hello", Hello(version=__version__))

    def request(self, method: str, params: object = None, fds: Sequence[int] = ()) -> Message:
        """Wait for the server's reply. Raises its error as `Stop`, or `Disconnected`."""
        number = next(self._ids)
        box = self._replies[number] = SimpleQueue()
        try:
            self._send(Message(method, params, b"", fds, number))
            reply = box.get() if self._lost is None else None
        finally:
            del self._replies[number]
        if reply is None:
            raise Disconnected(self._lost)
        if isinstance(reply.body, Stop):
            raise reply.body
        return reply

    def notify(self, method: str, params: object = None) -> None:
        self._send(Message(method, params))

    def reply(self, request: Message, result: object, data: bytes = b"") -> None:
        """Answer `request`, if it wants an answer. A `Stop` as the result makes it an error."""
        if request.id is not None:
            self._send(Message(None, result, data, (), request.id))

    def close(self) -> None:
        """Hang up. The reading thread closes the socket."""
        with self._sending, contextlib.suppress(OSError):
            self._sock.shutdown(socket.SHUT_RDWR)

    def _send(self, message: Message) -> None:
        unsent, fds = memoryview(encode(message) + message.data), message.fds
        # The reading thread is the one to notice, and report, that the server has gone.
        with self._sending, contextlib.suppress(ConnectionError):
            while unsent and self._lost is None:
                unsent, fds = unsent[send_some(self._sock, unsent, fds) :], ()

    def _read(self, on_request: Callable[[Message | None], None]) -> None:
        decoder = Decoder()
        try:
            while True:
                for message in decoder.receive(self._sock):
                    if message.method is not None:
                        on_request(message)
                    elif box := self._replies.get(message.id):
                        box.put(message)
        except (Disconnected, OSError) as error:
            self._lost = str(error)
        decoder.close()
        for box in list(self._replies.values()):
            box.put(None)
        on_request(None)
        with self._sending:
            self._sock.close()
