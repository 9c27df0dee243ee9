"""malloc and free, from memory that the owner reserved before the launch."""

from rpcd.control.status import Status, Stop
from rpcd.libc.arena import Arena
from rpcd.libc.link import Handler
from rpcd.libc.output import Output
from rpcd.wire.opcodes import Opcode
from rpcd.wire.pump import Port


class Heap:
    def __init__(self, output: Output, max_allocations: int) -> None:
        self.arena = Arena()
        self._output = output
        self._max_allocations = max_allocations

    def handlers(self) -> dict[Opcode, Handler]:
        return {Opcode.MALLOC: self._malloc, Opcode.FREE: self._free}

    async def _malloc(self, port: Port) -> None:
        sizes = await port.recv()
        addresses = [self._allocate(size) for size in sizes]
        if not all(addresses):
            # Nobody waits for free, so one that came before this call may still lie in a port.
            await port.defer()
            for lane, size in enumerate(sizes):
                addresses[lane] = addresses[lane] or self._allocate(size)
                if not addresses[lane]:
                    self._explain(size)
        await port.send(addresses)

    async def _free(self, port: Port) -> None:
        for address in await port.recv():
            if address and not self.arena.free(address):
                raise Stop(
                    Status.FAULT,
                    f"the program freed {address:#x}, which is not from malloc or already free",
                )

    def _allocate(self, size: int) -> int:
        return self.arena.allocate(size) if len(self.arena) < self._max_allocations else 0

    def _explain(self, size: int) -> None:
        if len(self.arena) >= self._max_allocations:
            cause = f"{self._max_allocations} blocks are live; free some"
        else:
            cause = f"the heap of {self.arena.size} bytes has no room for it; raise --heap"
        self._output.hint("heap", f"malloc({size}) returned null: {cause}")
