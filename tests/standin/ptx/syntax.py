"""PTX's statements, declarations and literals."""

import re
import struct
from collections import namedtuple

NAME = r"[A-Za-z_$%][\w$]*"
LINKAGE = r"(?:\.(?:visible|extern|weak|common)\s+)*"

SIZES = {f"{kind}{bits}": bits // 8 for kind in "bus" for bits in (8, 16, 32, 64)}
SIZES |= {"f32": 4, "f64": 8, "pred": 1}

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STATEMENT = re.compile(
    rf"""\s*(?:
      (?P<debug>    \.(?:loc|file)\b[^\n]* | \.section\s+\.debug_\w+\s*\{{[^}}]*\}} )
    | (?P<header>   \.(?:version|target|address_size)\b[^\n]* )
    | (?P<function> {LINKAGE}\.(?:entry|func)\b[^{{;]*[{{;] )
    | (?P<brace>    [{{}}] )
    | (?P<table>    {NAME}\s*:\s*\.(?:branchtargets|callprototype)\b[^;]* );
    | (?P<label>    {NAME} )\s*:(?!:)
    | (?P<directive> \.[^;]* );
    | (?P<instruction> [^;\s][^;]* );
    | (?P<fragment> \S[^\n]* )
    )""",
    re.VERBOSE,
)
_DECLARATION = re.compile(
    rf"""(?P<linkage>{LINKAGE}) \.(?P<space>global|const|shared|local|param)\s+
    (?:\.align\s+(?P<align>\d+)\s+)? \.(?P<type>\w+)\s+
    (?:\.ptr\s+(?:\.(?:global|const|shared|local)\s+)?(?:\.align\s+\d+\s+)?)?
    (?P<name>{NAME}) \s*(?:\[(?P<count>\d*)\])? \s*(?:=\s*(?P<values>.*))?""",
    re.VERBOSE | re.DOTALL,
)
_INTEGER = re.compile(r"(-?)(0[xX][0-9a-fA-F]+|0[bB][01]+|[1-9]\d*|0[0-7]*)U?")
_FLOAT = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})|-?\d+\.\d*(?:[eE][-+]?\d+)?")

Statement = namedtuple("Statement", "kind text line")
Declaration = namedtuple("Declaration", "name space type size align values external")


class Rejected(Exception):
    """The PTX is wrong, or is more than the stand-in knows."""

    statement = None

    def __str__(self):
        if not self.statement:
            return self.args[0]
        text = " ".join(self.statement.text.split())[:200]
        return f"line {self.statement.line}: {self.args[0]}: {text}"


def statements(text):
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text).rstrip()
    line, counted = 1, 0
    for found in _STATEMENT.finditer(text):
        kind = found.lastgroup
        if kind != "debug":
            line += text.count("\n", counted, found.start(kind))
            counted = found.start(kind)
            yield Statement(kind, found[kind].rstrip(), line)


def declaration(text):
    """The size is None for an array of no stated length."""
    found = _DECLARATION.fullmatch(text.strip())
    if not found or found["type"] not in SIZES:
        raise Rejected("unknown directive")
    unit = SIZES[found["type"]]
    values = [value.strip() for value in (found["values"] or "").strip("{}").split(",") if value]
    count = len(values) if found["count"] == "" else int(found["count"] or 1)
    if len(values) > count:
        raise Rejected("too many initial values")
    size = None if found["count"] == "" and not values else unit * count
    align, external = int(found["align"] or unit), ".extern" in found["linkage"]
    return Declaration(found["name"], found["space"], found["type"], size, align, values, external)


def literal(text, type):
    """The bits of a constant of that type, or None if `text` is not a constant."""
    if found := _INTEGER.fullmatch(text):
        if type[0] == "f":
            raise Rejected("an integer where a float belongs")
        value = int(found[2], 8 if found[2][0] == "0" and found[2].isdigit() else 0)
        return (-value if found[1] else value) % (1 << 8 * SIZES[type])
    if found := _FLOAT.fullmatch(text):
        digits = found[1] or found[2]
        if digits and len(digits) == 2 * SIZES[type]:
            return int(digits, 16)
        if type[0] != "f":
            raise Rejected("a float where an integer belongs")
        formats = {4: ">f", 8: ">d"}
        if digits:
            (text,) = struct.unpack(formats[len(digits) // 2], bytes.fromhex(digits))
        return int.from_bytes(struct.pack(formats[SIZES[type]], float(text)))
    return None
