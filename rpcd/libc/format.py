"""A printf format: which argument bytes it consumes, and the text that it makes of them."""

import re
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from rpcd.control.limits import Limits
from rpcd.libc import conversions

_MAX_POSITION = 4096  # glibc's NL_ARGMAX

_SPECIFICATION = re.compile(
    rb"""%
    (?: (?P<position> 0*[1-9][0-9]* ) \$ )?
    (?P<flags> [-+ #0'I]* )
    (?P<width> \* (?: 0*[1-9][0-9]* \$ )? | [0-9]* )
    (?: \. (?P<precision> \* (?: 0*[1-9][0-9]* \$ )? | [0-9]* ) )?
    (?P<length> hh | ll | [hlqLjzZt] | wf? (?: 8 | 16 | 32 | 64 ) | )
    (?P<letter> .? )""",
    re.VERBOSE | re.DOTALL,
)

# The struct code of each length's signed integer. All others have 64 bits.
_NARROW = {b"": "i", b"hh": "b", b"h": "h", b"w8": "b", b"wf8": "b", b"w16": "h", b"w32": "i"}


class Unprintable(Exception):
    """printf has to fail. The message says why."""


class _Argument(NamedTuple):
    position: int  # counted from 0
    code: str  # for struct


class _Conversion(NamedTuple):
    letter: str
    flags: str
    width: int | _Argument
    precision: int | _Argument | None
    value: _Argument


class Format:
    """`size` is how many bytes of the device's argument area the format consumes.

    Arguments take 4 or 8 bytes, long double too. Each starts at a multiple of its size (NVPTX),
    unless they are `packed` (AMDGPU). Raises `Unprintable`.
    """

    def __init__(self, text: bytes, limits: Limits, *, packed: bool) -> None:
        self._limits = limits
        self._pieces: list[bytes | _Conversion] = []
        self._sizes: dict[int, int] = {}  # by position
        self._next_position = 0

        end = 0
        for match in _SPECIFICATION.finditer(text):
            self._pieces += text[end : match.start()], self._parse(match)
            end = match.end()
        self._pieces.append(text[end:])

        self.size = 0
        self._offsets = []
        for position in range(max(self._sizes, default=-1) + 1):
            size = self._sizes.get(position, 4)  # glibc takes an unnamed argument for an int
            self.size += 0 if packed else -self.size % size
            self._offsets.append(self.size)
            self.size += size

        self._strings = [
            piece.value
            for piece in self._pieces
            if isinstance(piece, _Conversion) and piece.letter == "s"
        ]

    def addresses(self, area: bytes) -> list[int]:
        """The device's strings that `render` needs, in the format's order."""
        return [address for string in self._strings if (address := self._read(area, string))]

    def render(self, area: bytes, strings: Mapping[int, bytes]) -> bytes:
        """The text for the arguments in `area`, given `strings` by address."""
        texts, room = [], self._limits.printf_output
        for piece in self._pieces:
            text = piece if isinstance(piece, bytes) else self._convert(piece, area, strings)
            room -= len(text)
            if room < 0:
                raise Unprintable(f"its text is over {self._limits.printf_output} bytes")
            texts.append(text)
        return b"".join(texts)

    def _parse(self, match: re.Match[bytes]) -> bytes | _Conversion:
        letter, length = match["letter"].decode("latin-1"), match["length"]
        if not letter:
            return match[0]
        width = self._amount(match["width"])
        precision = None if match["precision"] is None else self._amount(match["precision"])

        if letter in "diuoxXbB":
            code = _NARROW.get(length, "q")
            code = code if letter in "di" else code.upper()
        elif letter in "fFeEgGaA":
            code = "d"
        elif letter in "cCsSpn":
            code = "I" if letter in "cC" else "Q"
            if letter in "cs" and length not in _NARROW:
                letter = letter.upper()  # wide
        else:
            return b"%" if letter == "%" else match[0]
        value = self._argument(match["position"], code)
        return _Conversion(letter, match["flags"].decode(), width, precision, value)

    def _amount(self, text: bytes) -> int | _Argument:
        return self._argument(text[1:-1], "i") if text.startswith(b"*") else _number(text)

    def _argument(self, named: bytes | None, code: str) -> _Argument:
        if not named:
            position = self._next_position
            self._next_position += 1
        elif (position := _number(named) - 1) >= _MAX_POSITION:
            raise Unprintable(f"it names an argument past the {_MAX_POSITION}th")
        self._sizes[position] = max(self._sizes.get(position, 4), struct.calcsize(code))
        return _Argument(position, code)

    def _read(self, area: bytes, argument: _Argument) -> Any:
        return struct.unpack_from("<" + argument.code, area, self._offsets[argument.position])[0]

    def _convert(self, conversion: _Conversion, area: bytes, strings: Mapping[int, bytes]) -> bytes:
        letter, flags, width, precision, argument = conversion
        if isinstance(width, _Argument):
            width = int(self._read(area, width))
            if width < 0:
                flags, width = flags + "-", -width
        if isinstance(precision, _Argument):
            precision = int(self._read(area, precision))
            if precision < 0:
                precision = None
        if max(width, precision or 0) > self._limits.printf_width:
            raise Unprintable(f"a width or precision is over {self._limits.printf_width}")

        value = self._read(area, argument)
        match letter:
            case "s":
                return conversions.string(
                    strings[value] if value else None, flags, width, precision
                )
            case "p":
                return conversions.pointer(value, flags, width, precision)
            case "n":
                return b""
            case "c" | "C" if letter == "c" or value < 0x80:
                return conversions.text(bytes([value & 0xFF]), flags, width)
            case "C" | "S":
                raise Unprintable("wide characters are not supported; print UTF-8 with %s")
            case _ if isinstance(value, float):
                return conversions.real(value, letter, flags, width, precision)
            case _:
                return conversions.integer(value, letter, flags, width, precision)


def _number(digits: bytes) -> int:
    """Eleven digits are past every limit, and `int` refuses thousands."""
    return int(digits.lstrip(b"0")[:11] or 0)
