"""Loads, stores, atomics and fences."""

from .instructions import SCALARS, handles
from .operands import items
from .syntax import SIZES, Rejected

SPACES = ("global", "const", "shared", "local", "param")
SCOPES = ("cta", "gpu", "sys")
TYPES = ("b8", "u8", "s8", *SCALARS)


def locate(i, operand, space, size, access):
    address = i.address(operand, space)
    return f"in_{space}(l, {address}, {size}, Access::{access})"


def transfer(i, operand, access, spaces):
    """The type, each element's register, and code that points `p` at them in memory."""
    type, count = i.need(*TYPES), int((i.take("v2", "v4") or "v1")[1])
    registers = items(i.operands(2)[1 - operand])
    if len(registers) != count:
        raise Rejected("the vector's length is wrong")
    space = i.take(*spaces) or "generic"
    place = locate(i, i.all_operands[operand], space, count * SIZES[type], access)
    return type, enumerate(registers), f"auto *p = ({type} *){place}; "


def is_ordered(i, *orders):
    """Whether other threads may be watching. The host's strongest ordering serves for them all."""
    return bool(i.take("volatile") or (i.take("relaxed", *orders) and i.need(*SCOPES)))


@handles("ld", "ldu")
def load(i):
    ordered = is_ordered(i, "acquire")
    i.take("nc", "ca", "cg", "cs", "lu", "cv")
    type, registers, code = transfer(i, 1, "Read", SPACES)
    for n, register in registers:
        code += i.write(register, type, f"watch(l, p + {n})" if ordered else f"p[{n}]")
    return code


@handles("st")
def store(i):
    ordered = is_ordered(i, "release")
    i.take("wb", "cg", "cs", "wt")
    type, registers, code = transfer(i, 0, "Write", ("global", "shared", "local", "param"))
    for n, register in registers:
        value = i.read(register, type)
        code += f"publish(p + {n}, {value});" if ordered else f"p[{n}] = {value};"
    return code


WORDS, COUNTS = ("b32", "b64"), ("u32", "s32", "u64", "s64")
UPDATES = {
    "and": (WORDS, "a & b"),
    "or": (WORDS, "a | b"),
    "xor": (WORDS, "a ^ b"),
    "exch": (WORDS, "b"),
    "cas": (("b16", *WORDS), "a == b ? c : a"),
    "add": ((*COUNTS, "f32", "f64"), "a + b"),
    "min": (COUNTS, "min(a, b)"),
    "max": (COUNTS, "max(a, b)"),
    "inc": (("u32",), "a >= b ? 0 : a + 1"),
    "dec": (("u32",), "a == 0 || a > b ? b : a - 1"),
}


@handles("atom", "red")
def atomic(i):
    i.take("relaxed", "acquire", "release", "acq_rel")
    i.take(*SCOPES)
    operation = i.need(*UPDATES)
    types, formula = UPDATES[operation]
    type, names = i.need(*types), "bc" if operation == "cas" else "b"
    if i.name == "red":
        i.all_operands.insert(0, "_")
    to, address, *sources = i.operands(2 + len(names))
    place = locate(i, address, i.take("global", "shared") or "generic", SIZES[type], "Update")
    code = f"auto *p = ({type} *){place}; {type} a = *p; "
    for name, source in zip(names, sources, strict=True):
        code += f"{type} {name} = {i.read(source, type)}; "
    return f"{code} while (!replace(l, p, a, {type}({formula}))) {{}} {i.write(to, type, 'a')}"


@handles("fence", "membar")
def fence(i):
    i.operands(0)
    if i.name == "fence":
        i.take("sc", "acq_rel", "acquire", "release")
    i.need(*(SCOPES if i.name == "fence" else ("cta", "gl", "sys")))
    return "__atomic_thread_fence(__ATOMIC_SEQ_CST);"


@handles("cvta")
def convert_address(i):
    to, source = i.operands(2)
    sign, space, type = "-" if i.take("to") else "+", i.need(*SPACES), i.need("u64")
    return i.write(to, type, f"{i.read(source, type)} {sign} {space}_window")


@handles("isspacep")
def is_in_space(i):
    to, source = i.operands(2)
    space = i.need("global", "shared", "local")
    return i.write(to, "pred", f"window({i.read(source, 'u64')}) == {space}_window")
