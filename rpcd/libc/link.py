"""How a handler reaches the caller or the owner."""

from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeAlias

from rpcd.control.framing import Message
from rpcd.control.status import Stop
from rpcd.wire.pump import Port

Handler: TypeAlias = Callable[[Port], Coroutine[Any, Any, None]]


class Link(Protocol):
    def post(
        self,
        method: str,
        params: object = None,
        data: bytes = b"",
        on_reply: Callable[[Message], None] | None = None,
    ) -> None:
        """Queue a message without waiting. Without `on_reply` it is a notification.

        If the other end goes away no reply comes; the job is then over anyway.
        """


async def ask(port: Port, link: Link, method: str, params: object, data: bytes = b"") -> Message:
    """Make a request. The call on `port` waits for the reply, and all others go on."""
    link.post(method, params, data, port.unpark)
    reply: Message = await port.park()
    if isinstance(reply.body, Stop):
        raise reply.body
    return reply


def c_string(data: bytes) -> bytes:
    """What C would see of `data`: all before the first NUL."""
    return data.partition(b"\0")[0]
