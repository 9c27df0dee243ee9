"""The opcodes that end the program or run something on the host."""

from functools import partial

from rpcd.control.status import Status, Stop
from rpcd.libc.link import Handler, Link, ask, c_string
from rpcd.wire.layout import Layout
from rpcd.wire.opcodes import Opcode
from rpcd.wire.pump import Port


def handlers(caller: Link, owner: Link, layout: Layout) -> dict[Opcode, Handler]:
    return {
        Opcode.EXIT: _exit,
        Opcode.ABORT: _abort,
        Opcode.SYSTEM: partial(_system, caller),
        Opcode.HOST_CALL: partial(_host_call, owner, layout.llvm > 19),
    }


async def _last_words(port: Port) -> list[int]:
    """The device first checks that we listen. Its last packet is never answered."""
    await port.recv()
    await port.send()
    return await port.recv()


async def _exit(port: Port) -> None:
    raise Stop((await _last_words(port))[0] & 0xFF)


async def _abort(port: Port) -> None:
    await _last_words(port)
    raise Stop(Status.ABORTED, "the program aborted")


async def _system(caller: Link, port: Port) -> None:
    statuses = []
    for command in await port.recv_strings():
        reply = await ask(port, caller, "system", {}, c_string(command))
        statuses.append(max(-1, reply.body))
    await port.send(statuses)


async def _host_call(owner: Link, has_result: bool, port: Port) -> None:
    results = []
    for argument, function in zip(await port.recv_strings(), await port.recv(), strict=True):
        results.append((await ask(port, owner, "host_call", {"function": function}, argument)).body)
    await port.send(results if has_result else None)
