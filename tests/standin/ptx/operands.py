"""One instruction being translated: its modifiers, and its operands as C++."""

import re

from .symbols import Address, Label, Parameter, Register
from .syntax import SIZES, Rejected, literal

_PARTS = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,\s]+(?:\s*\|\s*[^,\s]+)?")

_VECTORS = {"tid": "thread", "ntid": "threads", "ctaid": "block", "nctaid": "blocks"}
_SPECIAL = {
    f"%{name}.{axis}": f"l.{ours}.{axis}" for name, ours in _VECTORS.items() for axis in "xyz"
}
_SPECIAL |= {
    "%laneid": "l.id",
    "%warpid": "l.warp_id",
    "%smid": "l.processor",
    "%nsmid": "Processors",
    "%lanemask_eq": "1u << l.id",
    "%lanemask_lt": "(1u << l.id) - 1",
    "%lanemask_le": "(2u << l.id) - 1",
    "%lanemask_gt": "-(2u << l.id)",
    "%lanemask_ge": "-(1u << l.id)",
    "%clock": "nanoseconds()",  # the device runs at 1 GHz
    "%clock64": "nanoseconds()",
    "%globaltimer": "time_of_day()",
    "WARP_SZ": "32",
}


def items(operand):
    """The members of a vector or of a list; a scalar stands for itself."""
    return operand[1:-1].replace(",", " ").split() if operand[0] in "{(" else [operand]


class Instruction:
    """In a step, `l` is the lane and `o` points to this instruction's words."""

    def __init__(self, text, scope):
        parts = _PARTS.fullmatch(text)
        if not parts:
            raise Rejected("not an instruction")
        self.guard = parts[1]
        self.name, *self.modifiers = parts[2].split(".")
        self.scope = scope
        self.words = []
        self.all_operands = _OPERAND.findall(parts[3])

    def take(self, *choices):
        """Uses up a modifier, if it is there. One that nobody takes rejects the instruction."""
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def need(self, *choices):
        if modifier := self.take(*choices):
            return modifier
        raise Rejected(f"{self.name} is known only with one of .{' .'.join(choices)}")

    def operands(self, count):
        if len(self.all_operands) != count:
            raise Rejected(f"{self.name} takes {count} operands")
        return self.all_operands

    def word(self, value):
        self.words.append(value)
        return f"o[{len(self.words)}]"

    def constant(self, value):
        value %= 1 << 64
        low = self.word(value & 0xFFFFFFFF)
        return f"({low} | u64({self.word(value >> 32)}) << 32)" if value >> 32 else low

    def find(self, name, *kinds):
        meaning = self.scope.find(name)
        if not isinstance(meaning, kinds):
            raise Rejected(f"{name} is {'out of place' if meaning else 'unknown'}")
        return meaning

    def read(self, operand, type):
        meaning = self.scope.find(operand)
        if isinstance(meaning, Register):
            raw = self._register(meaning, type)
        elif operand[0] == "!" and type == "pred":
            return f"!{self.read(operand[1:], type)}"
        elif (value := literal(operand, type)) is not None:
            raw = self.constant(value)
        else:
            raw = _SPECIAL.get(operand) or self._location(operand)
        return f"as_{type}({raw})"

    def write(self, operand, type, value):
        if operand == "_":
            return f"(void)({value});"
        return f"{self._register(self.find(operand, Register), type)} = bits({type}({value}));"

    def write_pair(self, operand, type, value, predicate):
        """For a result of the form d|p, where p is optional."""
        first, _, second = operand.partition("|")
        code = self.write(first.strip(), type, value)
        return code + self.write(second.strip(), "pred", predicate) if second else code

    def address(self, operand, space):
        if operand[0] != "[":
            raise Rejected("an address needs brackets")
        return self._location("".join(operand[1:-1].split()), space)

    def target(self, name):
        return f"l.code + {self.word(self.find(name, Label))}"

    def _register(self, register, type):
        if SIZES[register.type] < SIZES[type] or (register.type == "pred") != (type == "pred"):
            raise Rejected(f"a .{register.type} register where a .{type} belongs")
        return f"l.r[{self.word(register.index)}]"

    def _location(self, text, space=None):
        name, _, extra = text.partition("+")
        offset = literal(extra or "0", "u64")
        if offset is None:
            raise Rejected(f"{extra} is not an offset")
        if name[0].isdigit():
            return self.constant(literal(name, "u64") + offset)
        meaning = self.find(name, Register, Parameter, Address)
        if isinstance(meaning, Register):
            base = self._register(meaning, "b32")
            return f"{meaning.type}({base} + {self.constant(offset)})"
        if isinstance(meaning, Parameter):
            meaning = Address("param", f"l.r[{self.word(meaning.index)}]", 0)
        address = f"{meaning.base} + {self.constant(meaning.offset + offset)}"
        if space == "generic":
            return f"{meaning.space}_window + {address}"
        if space not in (None, meaning.space):
            raise Rejected(f"{name} is not in .{space}")
        return address
