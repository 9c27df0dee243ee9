"""Takes the server's requests in order, and moves those that may wait onto their own threads."""

import errno
import os
import threading
from collections.abc import Mapping
from queue import SimpleQueue

from rpcd.caller.commands import Commands
from rpcd.caller.files import Files, remove
from rpcd.caller.writer import Writer
from rpcd.control.connection import Connection
from rpcd.control.framing import Message
from rpcd.control.status import Status, Stop


class Caller:
    """A request starts once the writes before it are done. Its result is a number, or -errno.

    Paths and commands come as a request's raw bytes.
    """

    def __init__(self, server: Connection, environment: Mapping[bytes, bytes]) -> None:
        self._server = server
        self._files = Files()
        self._writer = Writer(self._files, server)
        self._commands = Commands(environment)
        self._requests: SimpleQueue[Message | None] = SimpleQueue()

    def start(self) -> None:
        # Daemon threads, because nothing can interrupt a read from a terminal.
        threading.Thread(target=self._serve, name="rpcd caller", daemon=True).start()
        self._server.start(self._route)

    def close(self) -> None:
        self._commands.close()
        self._server.close()

    def _route(self, request: Message | None) -> None:
        # A pipe or terminal has no position for writes to move, and they may be waiting for this
        # very read. So it does not wait for them.
        match request:
            case Message("read", {"handle": handle}) if not self._files.is_seekable(handle):
                self._answer_aside(request)
            case _:
                self._requests.put(request)

    def _serve(self) -> None:
        for request in iter(self._requests.get, None):
            if request.method == "write":
                self._writer.write(request.body["runs"], request.data)
            elif self._may_wait(request):
                self._answer_aside(request)
            else:
                self._answer(request)

    def _may_wait(self, request: Message) -> bool:
        if request.method == "read":
            return not self._files.is_regular(request.body["handle"])
        return request.method in ("open", "system")  # A FIFO's open waits for the other end.

    def _answer_aside(self, request: Message) -> None:
        try:
            threading.Thread(target=self._answer, args=[request], daemon=True).start()
        except RuntimeError:  # out of threads
            self._server.reply(request, -errno.EAGAIN)

    def _answer(self, request: Message) -> None:
        result: int | bytes | Stop
        try:
            result = self._perform(request)
        except OSError as error:
            result = -(error.errno or errno.EIO)
        if isinstance(result, bytes):
            self._server.reply(request, len(result), result)
        else:
            self._server.reply(request, result)

    def _perform(self, request: Message) -> int | bytes | Stop:
        match request.method, request.body:
            case "open", {"handle": handle, "flags": flags}:
                return int(self._files.open(handle, request.data, flags))
            case "read", {"handle": handle, "size": size}:
                return self._files.read(handle, size)
            case "seek", {"handle": handle, "offset": offset, "origin": origin}:
                return self._files.seek(handle, offset, origin)
            case "system", _:
                return self._commands.run(request.data)
            case "unread", {"handle": handle, "size": size}:
                self._files.unread(handle, size)
            case "close", {"handle": handle}:
                self._files.close(handle)
            case "remove", _:
                remove(request.data)
            case "rename", _:
                old, _, new = request.data.partition(b"\0")
                os.rename(old, new)
            case "sync", _:
                pass  # Getting here is the answer.
            case _:
                return Stop(Status.FAILED, f"the caller does not understand {request.method}")
        return 0
