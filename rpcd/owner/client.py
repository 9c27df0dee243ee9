"""Connecting an image's RPC client to a channel of the server's."""

import mmap
import os
import struct

from rpcd.control.connection import Connection
from rpcd.control.messages import ChannelShape
from rpcd.driver import Context, DriverError, Image, Symbol
from rpcd.wire.layout import LAYOUTS, Layout

_ADDRESS = struct.Struct("<Q")


def connect(server: Connection, context: Context, image: Image, ports: int | None) -> bool:
    """Have the server make a channel, and point the image at it. False if it has no client.

    The channel and the doorbell stay open for as long as this process lives.
    """
    found = _find_client(image)
    if found is None:
        return False
    layout, symbol = found
    address = symbol.address
    if layout.indirect:
        (address,) = _ADDRESS.unpack(context.read(address, _ADDRESS.size))
        if not address:
            raise DriverError(f"the image's {layout.symbol} is null; it must point to the client")

    ports = ports or min(image.resident_warps, layout.max_ports)
    shape = ChannelShape(llvm=layout.llvm, ports=ports, lanes=image.lanes, rings=image.rings)
    memfd, doorbell = server.request("channel", shape).fds
    offsets = layout.offsets(ports, image.lanes)
    try:
        base = context.map(mmap.mmap(memfd, offsets.size))
    finally:
        os.close(memfd)

    context.write(address, layout.client(base, ports, image.lanes))
    set_pointer(context, image, "__rpcd_stop", base + offsets.stop)
    if image.rings:
        image.connect_doorbell(doorbell, base + offsets.asleep)
    else:
        os.close(doorbell)
    return True


def set_pointer(context: Context, image: Image, name: str, address: int) -> None:
    """Set one of the globals of rpcd.h, which an image with a client of its own does not have."""
    if symbol := image.symbol(name):
        context.write(symbol.address, _ADDRESS.pack(address))


def _find_client(image: Image) -> tuple[Layout, Symbol] | None:
    symbols = {layout.symbol: image.symbol(layout.symbol) for layout in LAYOUTS.values()}
    for layout in LAYOUTS.values():
        if (symbol := symbols[layout.symbol]) and symbol.size == layout.symbol_size:
            return layout, symbol
    for name, symbol in symbols.items():
        if symbol:
            sizes = " or ".join(str(x.symbol_size) for x in LAYOUTS.values() if x.symbol == name)
            raise DriverError(
                f"the image's {name} has {symbol.size} bytes, not {sizes}; "
                "build it with rpcd.h or a release of LLVM from 19 to 23"
            )
    return None
