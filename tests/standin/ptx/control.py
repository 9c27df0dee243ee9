"""Branches, calls, and the instructions at which lanes meet."""

from .instructions import handles
from .operands import items
from .symbols import Address, Label, Parameter, Table
from .syntax import Rejected


@handles("bra")
def branch(i):
    i.take("uni")
    return f"return {i.target(*i.operands(1))};"


@handles("brx")
def indexed_branch(i):
    i.need("idx")
    i.take("uni")
    index, table = i.operands(2)
    labels = i.find(table, Table).labels
    code = f"u32 a = {i.read(index, 'u32')}; if (a >= {len(labels)}) bad_branch(l); "
    first = len(i.words) + 1
    i.words += [i.find(label, Label) for label in labels]
    return f"{code} return l.code + o[{first} + a];"


@handles("call")
def call(i):
    i.take("uni")
    operands = list(i.all_operands)
    results = items(operands.pop(0)) if operands and operands[0][0] == "(" else []
    if not operands:
        raise Rejected("nothing to call")
    callee = i.read(operands.pop(0), "u64")
    arguments = items(operands.pop(0)) if operands and operands[0][0] == "(" else []
    if operands:
        i.find(operands.pop(0), Table)
    if operands:
        raise Rejected("too many operands")
    places = []
    for name in results + arguments:
        i.find(name, Address, Parameter)
        places.append(i.address(f"[{name}]", "param"))
    code = f"u64 places[] = {{{', '.join([*places, '0'])}}}; "
    return f"{code} return call(l, {callee}, places, {len(places)}, o + {len(i.words) + 1});"


@handles("ret", "exit", "trap")
def leave(i):
    if i.name == "ret":
        i.take("uni")
    i.operands(0)
    return {"ret": "return leave(l);", "exit": "return end(l);", "trap": "trap(l);"}[i.name]


@handles("nanosleep")
def sleep(i):
    return f"doze(l, {i.read(*i.operands(1), i.need('u32'))});"


# A lane that has to wait stays at its instruction, and runs it again once it is released.


@handles("activemask")
def active_mask(i):
    return f"if (!converge(l, o)) return o; {i.write(*i.operands(1), i.need('b32'), 'l.present')}"


def meet(i, kind, mask, value="0"):
    """Lanes meet if they agree on the mask and on `kind`, wherever they are in the program."""
    return f'if (!meet(l, "{i.name}.{kind}", {i.read(mask, "b32")}, {value})) return o; '


@handles("bar", "barrier")
def barrier(i):
    if i.name == "bar" and i.take("warp"):
        return meet(i, i.need("sync"), *i.operands(1))
    i.take("cta")
    i.take("aligned")
    operands, vote, result = list(i.all_operands), "false", ""
    if i.need("sync", "red") == "red" and len(operands) > 2:
        formulas = {"popc": "l.ayes", "and": "l.ayes == l.voters", "or": "l.ayes != 0"}
        operation = i.need(*formulas)
        type = i.need("u32" if operation == "popc" else "pred")
        result = i.write(operands.pop(0), type, formulas[operation])
        vote = i.read(operands.pop(), "pred")
    if len(operands) not in (1, 2):
        raise Rejected("a barrier takes a number, and perhaps a count")
    number, count = (i.read(operand, "u32") for operand in [*operands, "0"][:2])
    return f"if (!arrive(l, {number}, {count}, {vote})) return o; {result}"


@handles("shfl")
def shuffle(i):
    i.need("sync")
    mode, type = i.need("up", "down", "bfly", "idx"), i.need("b32")
    to, value, lane, limits, mask = i.operands(5)
    code = meet(i, mode, mask, i.read(value, type))
    code += f"int a = source(l, Shuffle::{mode}, {i.read(lane, type)}, {i.read(limits, type)}); "
    return code + i.write_pair(to, type, "l.peers[a < 0 ? l.id : a]", "a >= 0")


@handles("vote")
def vote(i):
    i.need("sync")
    formulas = {
        "ballot": "a",
        "any": "a != 0",
        "all": "a == l.present",
        "uni": "!a || a == l.present",
    }
    mode = i.need(*formulas)
    type = i.need("b32" if mode == "ballot" else "pred")
    to, value, mask = i.operands(3)
    code = meet(i, mode, mask, i.read(value, "pred"))
    return f"{code} u32 a = holding(l, 1); {i.write(to, type, formulas[mode])}"


@handles("match")
def match(i):
    i.need("sync")
    mode, type = i.need("any", "all"), i.need("b32", "b64")
    to, value, mask = i.operands(3)
    code = meet(i, f"{mode}.{type}", mask, i.read(value, type))
    code += "u32 a = holding(l, l.peers[l.id]); "
    if mode == "any":
        return code + i.write(to, "b32", "a")
    return code + i.write_pair(to, "b32", "a == l.present ? a : 0", "a == l.present")


@handles("redux")
def reduce(i):
    i.need("sync")
    formulas = {"add": "a + b", "min": "min(a, b)", "max": "max(a, b)"}
    formulas |= {"and": "a & b", "or": "a | b", "xor": "a ^ b"}
    mode = i.need(*formulas)
    type = i.need("b32") if mode in ("and", "or", "xor") else i.need("u32", "s32")
    to, value, mask = i.operands(3)
    code = meet(i, f"{mode}.{type}", mask, i.read(value, type))
    folded = f"fold<{type}>(l, []({type} a, {type} b) {{ return {formulas[mode]}; }})"
    return code + i.write(to, type, folded)
