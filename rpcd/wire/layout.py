"""Where things lie in a channel and in an image's client, for each generation of LLVM."""

import struct
from typing import NamedTuple

LANE_COUNTS = (1, 32, 64)

_FLAG_SIZE = 4
_HEADER_SIZE = 16
_SLOT_SIZE = 64
_CACHE_LINE = 64


class Offsets(NamedTuple):
    """The regions of one channel. LLVM's buffer ends at `end`; the words after it are rpcd's."""

    server_flags: int
    client_flags: int
    headers: int
    packets: int
    end: int
    stop: int  # u32: not zero once the attachment has stopped
    asleep: int  # u32: not zero while the server sleeps, and different for each sleep
    size: int


class Layout(NamedTuple):
    """One binary layout, named after the first LLVM release that has it."""

    llvm: int
    symbol: str
    symbol_size: int
    max_ports: int
    doorbell_size: int
    opcode_mask: int
    indirect: bool  # the symbol points to the client instead of being it

    def offsets(self, ports: int, lanes: int) -> Offsets:
        server_flags = self.doorbell_size
        client_flags = server_flags + _FLAG_SIZE * ports
        headers = client_flags + _FLAG_SIZE * ports
        packets = headers + _HEADER_SIZE * ports
        end = packets + _SLOT_SIZE * lanes * ports
        stop = end + -end % _CACHE_LINE
        return Offsets(
            server_flags, client_flags, headers, packets, end, stop, stop + 4, stop + _CACHE_LINE
        )

    def client(self, address: int, ports: int, lanes: int) -> bytes:
        """The client struct for a channel that the device sees at `address`."""
        at = self.offsets(ports, lanes)
        doorbell = [0] if self.doorbell_size else []
        regions = [*doorbell, at.server_flags, at.client_flags, at.headers, at.packets]
        fields = struct.pack(f"<I4x{len(regions)}Q", ports, *(address + n for n in regions))
        return fields + bytes(self.max_ports // 8)  # one clear lock bit for each port


LAYOUTS = {
    layout.llvm: layout
    for layout in (
        Layout(19, "__llvm_libc_rpc_client", 8, 4096, 0, 0xFFFF, indirect=True),
        Layout(20, "__llvm_rpc_client", 552, 4096, 0, 0xFFFF_FFFF, indirect=False),
        Layout(23, "__llvm_rpc_client", 2096, 16384, 64, 0xFFFF_FFFF, indirect=False),
    )
}
