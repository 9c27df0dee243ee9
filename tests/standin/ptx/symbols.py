"""What names stand for."""

import re
from collections import namedtuple

from .syntax import NAME, SIZES, Rejected

Register = namedtuple("Register", "index type")
Table = namedtuple("Table", "labels")  # of brx.idx; empty for a call's prototype

# An address is `base`, a C++ expression, plus `offset`.
Address = namedtuple("Address", "space base offset")

# Parameters are passed by reference: a register holds the local address of the caller's copy.
Parameter = namedtuple("Parameter", "index")

_REGISTERS = re.compile(rf"\.reg\s+\.(\w+)\s+({NAME}(?:<\d+>)?(?:\s*,\s*{NAME})*)")


class Label:
    position = None  # in the table of steps


class Layout:
    """Hands out aligned offsets."""

    def __init__(self):
        self.size = 0

    def place(self, size, align):
        offset = -(-self.size // align) * align
        self.size = offset + size
        return offset


class Scope:
    def __init__(self, outer=None, function=None):
        self.outer, self.function = outer, function or (outer and outer.function)
        self._names, self._ranges = {}, {}

    def define(self, name, meaning):
        if self._names.setdefault(name, meaning) is not meaning:
            raise Rejected(f"{name} is defined twice")

    def declare_registers(self, text):
        found = _REGISTERS.fullmatch(text)
        if not found or found[1] not in SIZES:
            raise Rejected("unknown kind of register")
        for name in found[2].split(","):
            prefix, _, count = name.strip().partition("<")
            if count:
                self._ranges[prefix] = int(count[:-1]), found[1]
            else:
                self.define(prefix, Register(self.function.new_register(), found[1]))

    def find(self, name):
        if meaning := self._names.get(name):
            return meaning
        # Most of a range like %r<900> is never used, so its registers are made on demand.
        prefix = name.rstrip("0123456789")
        count, type = self._ranges.get(prefix, (0, None))
        if count and prefix != name and int(name[len(prefix) :]) < count:
            self._names[name] = Register(self.function.new_register(), type)
            return self._names[name]
        return self.outer and self.outer.find(name)
