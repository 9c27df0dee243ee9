"""The table of instructions. A handler returns the body of a step."""

from .syntax import Rejected

UNSIGNED = ("u16", "u32", "u64")
SIGNED = ("s16", "s32", "s64")
INTEGERS = UNSIGNED + SIGNED
BITS = ("b16", "b32", "b64")
FLOATS = ("f32", "f64")
SCALARS = INTEGERS + BITS + FLOATS

_handlers = {}


def handles(*names):
    def register(handler):
        _handlers.update(dict.fromkeys(names, handler))
        return handler

    return register


def step(i):
    """The C++ for an instruction, whose operands are then in `i.words`."""
    if i.name not in _handlers:
        raise Rejected("unknown instruction")
    guard = i.guard and i.read(i.guard, "pred")
    body = _handlers[i.name](i)
    if i.modifiers:
        raise Rejected(f"unknown modifier .{i.modifiers[0]}")
    if guard:
        body = f"if ({guard}) {{ {body} }}"
    return f"{body} return o + {len(i.words) + 1};"
