"""The six printf opcodes. The device parses nothing: we read the format, and ask for the rest."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import repeat

from rpcd.control.limits import Limits
from rpcd.libc.format import Format, Unprintable
from rpcd.libc.link import Handler, c_string
from rpcd.libc.output import Output
from rpcd.libc.stream import Stream
from rpcd.libc.streams import Streams
from rpcd.wire.opcodes import Opcode
from rpcd.wire.pump import Port, ProtocolError

# A program has a few formats and uses them often. Long ones are likely to be data.
_CACHED_FORMATS = 1024
_LONGEST_CACHED = 4096


class Printf:
    def __init__(self, streams: Streams, output: Output, limits: Limits) -> None:
        self._streams = streams
        self._output = output
        self._limits = limits
        self._parse_cached = lru_cache(_CACHED_FORMATS)(self._parse)

    def handlers(self) -> dict[Opcode, Handler]:
        stdout, stderr = repeat(self._streams.stdout), repeat(self._streams.stderr)
        return {
            Opcode.PRINTF_TO_STDOUT: partial(self._printf, False, stdout),
            Opcode.PRINTF_TO_STDERR: partial(self._printf, False, stderr),
            Opcode.PRINTF_TO_STREAM: partial(self._fprintf, False),
            Opcode.PRINTF_TO_STDOUT_PACKED: partial(self._printf, True, stdout),
            Opcode.PRINTF_TO_STDERR_PACKED: partial(self._printf, True, stderr),
            Opcode.PRINTF_TO_STREAM_PACKED: partial(self._fprintf, True),
        }

    async def _fprintf(self, packed: bool, port: Port) -> None:
        await self._printf(packed, [self._streams[handle] for handle in await port.recv()], port)

    async def _printf(self, packed: bool, streams: Iterable[Stream], port: Port) -> None:
        formats = [
            (self._parse_cached if len(text) <= _LONGEST_CACHED else self._parse)(text, packed)
            for text in await port.recv_strings()
        ]
        sizes = [format.size if format else 0 for format in formats]
        await port.send(sizes)
        areas = await port.recv_strings()
        if list(map(len, areas)) != sizes:
            raise ProtocolError(
                f"port {port.index}, opcode {port.opcode:#x}: "
                "printf's arguments are not of the size that was asked for"
            )

        # One string from each lane in each round, last first as LLVM does. 0 asks for none.
        wanted = [f.addresses(area) if f else [] for f, area in zip(formats, areas, strict=True)]
        strings: list[dict[int, bytes]] = [{} for _ in formats]
        while any(wanted):
            asked = [addresses.pop() if addresses else 0 for addresses in wanted]
            await port.send(None, asked)
            for known, address, text in zip(strings, asked, await port.recv_strings(), strict=True):
                known[address] = c_string(text)

        texts = map(self._render, formats, areas, strings)  # lazily: text can dwarf its format
        await port.send(await self._streams.write(port, streams, texts), 0)

    def _parse(self, text: bytes, packed: bool) -> Format | None:
        try:
            return Format(c_string(text), self._limits, packed=packed)
        except Unprintable as reason:
            self._explain(reason)
            return None

    def _render(self, format: Format | None, area: bytes, known: dict[int, bytes]) -> bytes | None:
        try:
            return format.render(area, known) if format else None
        except Unprintable as reason:
            self._explain(reason)
            return None

    def _explain(self, reason: Unprintable) -> None:
        self._output.hint(str(reason), f"printf returned -1: {reason}")
