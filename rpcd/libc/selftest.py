"""The opcodes with which LLVM tests the protocol itself."""

from rpcd.libc.link import Handler
from rpcd.wire.opcodes import Opcode
from rpcd.wire.pump import Port


def handlers() -> dict[Opcode, Handler]:
    return {
        Opcode.NOOP: _noop,
        Opcode.TEST_INCREMENT: _increment,
        Opcode.TEST_INTERFACE: _interface,
        Opcode.TEST_STREAM: _stream,
    }


async def _noop(port: Port) -> None:
    await port.recv()


async def _increment(port: Port) -> None:
    await port.send([word + 1 for word in await port.recv()])


async def _interface(port: Port) -> None:
    """Every order of send and receive, passing one counter that all lanes share."""
    flags = await port.recv()
    counter = 0
    for sender in "CSCSCCSS" + ("C" if flags[-1] else "S"):
        if sender == "C":
            counter = (await port.recv())[-1]
        else:
            await port.send([counter + 1 + lane for lane in range(len(flags))])
            counter += len(flags)


async def _stream(port: Port) -> None:
    await port.send_strings(await port.recv_strings())
