"""The pump: scans flags and moves packets and strings for many ports, without the GIL.

Each call is a coroutine that the pump starts when the call's first packet arrives, and resumes
whenever the step that it awaits is done. When it returns, the pump closes the port. Such a
coroutine may await its own `Port` and nothing else.

Everything here belongs to one thread, except `Pump.wait`.
"""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from mmap import mmap
from typing import Any, TypeAlias, final

from rpcd.wire.layout import Offsets

_Handler: TypeAlias = Callable[[Port], Coroutine[Any, Any, None]]

class ProtocolError(Exception):
    """The device broke the protocol."""

@final
class Port:
    """One call. Every list has an item for each active lane, lowest lane first, and is a copy."""

    @property
    def index(self) -> int: ...
    @property
    def opcode(self) -> int: ...
    @property
    def mask(self) -> int: ...
    def recv(self) -> Awaitable[list[int]]:
        """Receive a packet, and give each lane's first word."""
    def recv_slots(self) -> Awaitable[list[bytes]]:
        """Receive a packet, and give each lane's 64 bytes."""
    def recv_strings(self) -> Awaitable[list[bytes]]:
        """Receive a string from each lane, however many packets that takes."""
    def send(self, *words: Sequence[int] | int | None) -> Awaitable[None]:
        """Send a packet: w0, w1 and so on, modulo 2**64.

        A word has a value for each lane, or one for all, or is None to be left as it is.
        """
    def send_strings(self, strings: Sequence[bytes], /) -> Awaitable[None]:
        """Send a string to each lane, however many packets that takes."""
    def defer(self) -> Awaitable[None]:
        """Go on after every call that has been posted so far has had its turn."""
    def park(self) -> Awaitable[Any]:
        """Wait for `unpark`, and give its value."""
    def unpark(self, value: object, /) -> None:
        """Resume the call, and wake the pump. Does nothing if the call is gone."""

@final
class Channel:
    def unfinished(self) -> list[tuple[int, int]]:
        """The port and opcode of each call that waits for the device's next packet."""

@final
class Pump:
    def __new__(cls, doorbell: int, /) -> Pump:
        """`doorbell` is an eventfd that outlives the pump's channels."""
    @property
    def calls(self) -> int:
        """How many calls have been opened."""
    @property
    def turns(self) -> int:
        """How many times a call has been started or resumed."""
    def join(
        self,
        memory: mmap,
        offsets: Offsets,
        *,
        ports: int,
        lanes: int,
        opcode_mask: int,
        max_string: int,
        handlers: dict[int, _Handler],
        fallback: _Handler,
        on_error: Callable[[BaseException], None],
    ) -> Channel:
        """Serve the ports in `memory`, which cannot be closed until `leave`.

        What a handler raises, and each `ProtocolError`, goes to `on_error`. That port is never
        answered again, and the others carry on.
        """
    def leave(self, channel: Channel, /) -> None:
        """Stop serving `channel`, and close the coroutines of its open calls."""
    def run(self, duration: float, spin: float, /) -> bool:
        """Serve for `duration` seconds and give True, or give False after `spin` of silence."""
    def scan(self) -> int:
        """Look at every port. All that was posted has been served once `turns` is the result."""
    def doze(self) -> bool:
        """Tell devices to ring until the next `run`. False if there is work already."""
    def wait(self) -> None:
        """Block until a flag changes or the doorbell rings.

        Call it from another thread. Meanwhile `Port.unpark` is the only thing allowed.
        """
