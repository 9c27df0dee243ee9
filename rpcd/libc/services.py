"""One attachment's libc: its streams, its heap, and a handler for every opcode."""

from rpcd.control.limits import Limits
from rpcd.control.status import Status, Stop
from rpcd.libc import process, selftest
from rpcd.libc.heap import Heap
from rpcd.libc.link import Handler, Link
from rpcd.libc.output import Output
from rpcd.libc.printf import Printf
from rpcd.libc.stdio import Stdio
from rpcd.libc.streams import Streams
from rpcd.wire.layout import Layout
from rpcd.wire.opcodes import numbering
from rpcd.wire.pump import Port


class Libc:
    def __init__(self, caller: Link, owner: Link, limits: Limits) -> None:
        self.output = Output(caller, limits.unwritten)
        self.streams = Streams(self.output, limits.open_files)
        self.heap = Heap(self.output, limits.allocations)
        self._owner = owner
        self._limits = limits

    def handlers(self, layout: Layout) -> dict[int, Handler]:
        """By the numbers that an image of this layout sends."""
        by_opcode = (
            Stdio(self.streams, self.output, self._limits.string).handlers()
            | Printf(self.streams, self.output, self._limits).handlers()
            | self.heap.handlers()
            | process.handlers(self.output, self._owner, layout)
            | selftest.handlers()
        )
        return {number: by_opcode[opcode] for number, opcode in numbering(layout).items()}


async def refuse(port: Port) -> None:
    """Only an opcode's sequence says where its call ends, so an unknown one cannot be skipped."""
    raise Stop(
        Status.FAILED,
        f"the program called with opcode {port.opcode:#010x}, which rpcd does not serve; "
        "it serves those of LLVM's libc",
    )
