"""Writes a module as the C++ for an Image, which runtime/machine.h defines."""

import math
import re
import sys

from . import arithmetic, control, memory  # noqa: F401 (they fill the table of instructions)
from .instructions import step
from .module import Module
from .operands import Instruction
from .symbols import Address, Label, Layout
from .syntax import NAME, SIZES, Rejected, literal, statements

# What the driver links in, and how many parameters each has, counting the result.
BUILT_IN = {"vprintf": 3, "__assertfail": 5, "malloc": 2, "free": 1}

_POINTER = re.compile(rf"(?:(0[xX][fF]{{2}}0*)\()?(?:generic\(({NAME})\)|({NAME}))(?:\+(\d+))?\)?")

_STEP = "static Code step{}([[maybe_unused]] Lane &l, [[maybe_unused]] Code o) {{ {} }}"

# The code is a string because that is much quicker to compile than a list of numbers.
_SOURCE = """#include "operations.h"
namespace standin {{
{steps}
static const Step steps[] = {{{step_names} nullptr}};
alignas(4) static const char code[] = {code};
{parameters}
static const Function functions[] = {{{functions} {{}}}};
static const Variable variables[] = {{{variables} {{}}}};
static void initialise([[maybe_unused]] char *to, [[maybe_unused]] u64 data) {{
{initialisers}
}}
extern "C" const Image standin_image = {{steps, Code(code), functions, {function_count}, variables,
                                        {module.data.size}, {module.shared.size}, initialise}};
}}
"""


def translate(text):
    writer = Writer()
    try:
        return writer.write(text)
    except Rejected as rejected:
        rejected.statement = writer.statement
        raise


class Writer:
    def __init__(self):
        self.module = Module()
        self.statement = None  # the one to blame
        self.steps = {}
        self.code = []

    def write(self, text):
        module = self.module
        for self.statement in statements(text):
            module.add(self.statement)
        module.finish()
        functions = [self._function(function) for function in module.functions.values()]
        initialisers = [line for each in module.variables for line in self._initialise(*each)]
        words = (word.position if isinstance(word, Label) else word for word in self.code)
        return _SOURCE.format(
            steps="\n".join(_STEP.format(n, body) for body, n in self.steps.items()),
            step_names="".join(f"step{n}, " for n in self.steps.values()),
            code=quote(b"".join(word.to_bytes(4, sys.byteorder) for word in words)),
            parameters="\n".join(map(self._parameters, module.functions.values())),
            functions="\n".join(functions),
            function_count=len(functions),
            variables="".join(f'{{"{v.name}", {at}, {v.size}}}, ' for _, v, at in module.variables),
            initialisers="\n".join(initialisers),
            module=module,
        )

    def _emit(self, body, words=()):
        self.code.append(self.steps.setdefault(body, len(self.steps)))
        self.code += words

    def _function(self, function):
        entry, self.statement = len(self.code), function.statement
        if function.body is None:
            if BUILT_IN.get(function.name) != len(function.parameters):
                raise Rejected(f"{function.name} is not defined")
            function.registers = len(function.parameters)
            self._emit(f"built_in_{function.name.strip('_')}(l); return o + 1;")
        for item in function.body or ():
            if isinstance(item, Label):
                item.position = len(self.code)
            else:
                self.statement, scope = item
                instruction = Instruction(self.statement.text, scope)
                self._emit(step(instruction), instruction.words)
        self._emit("return leave(l);")
        most = math.prod(function.bounds.get("maxntid") or function.bounds.get("reqntid") or [1024])
        x, y, z = function.bounds.get("reqntid", (0, 0, 0))
        return (
            f'{{"{function.name}", {int(function.is_kernel)}, {entry}, {function.registers}, '
            f"{function.frame.size}, {function.local_size}, {function.shared_size}, {most}, "
            f"{{{x}, {y}, {z}}}, {len(function.parameters)}, parameters{function.index}}},"
        )

    def _parameters(self, function):
        layout = Layout()
        sizes = [(parameter.size or 0, parameter.align) for parameter in function.parameters]
        rows = "".join(f"{{{layout.place(size, align)}, {size}}}, " for size, align in sizes)
        return f"static const Parameter parameters{function.index}[] = {{{rows}{{}}}};"

    def _initialise(self, statement, variable, offset):
        self.statement, unit = statement, SIZES[variable.type]
        values = [literal(text, variable.type) for text in variable.values]
        if any(values):
            data = b"".join((value or 0).to_bytes(unit, "little") for value in values)
            yield f"__builtin_memcpy(to + {offset}, {quote(data)}, {len(data)});"
        for n, text in enumerate(variable.values):
            if values[n] is None:
                yield f"*(u{8 * unit} *)(to + {offset + n * unit}) = {self._pointer(text)};"

    def _pointer(self, text):
        """An address in an initialiser, or under a mask one byte of it."""
        found = _POINTER.fullmatch(text)
        target = found and self.module.scope.find(found[2] or found[3])
        if not isinstance(target, Address) or target.space == "shared":
            raise Rejected(f"{text} is not an initial value")
        value = f"({target.base.removeprefix('l.')} + {target.offset + int(found[4] or 0)})"
        return f"u8({value} >> {4 * (len(found[1]) - 4)})" if found[1] else value


def quote(data):
    return '"\\x' + data.hex(" ").replace(" ", "\\x") + '"' if data else '""'
