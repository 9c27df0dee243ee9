"""Reads a module's declarations, and sorts its instructions into functions and scopes."""

import re

from .symbols import Address, Label, Layout, Parameter, Scope, Table
from .syntax import LINKAGE, NAME, Rejected, declaration

_HEADER = re.compile(r"\.version\s+\d+\.\d+|\.target\s+sm_\d+[af]?(,\s*debug)?|\.address_size\s+64")
_PRAGMA = re.compile(r'\.pragma\s+"(nounroll|used_bytes_mask \w+)"')
_FUNCTION = re.compile(
    rf"{LINKAGE}\.(entry|func)\s*(?:\(([^)]*)\))?\s*({NAME})\s*(?:\(([^)]*)\))?([^{{;]*)([{{;])"
)
_TUNING = re.compile(
    r"\.(?:(maxntid|reqntid)\s+([\d,\s]+)|(?:minnctapersm|maxnreg|maxclusterrank)\s+\d+|noreturn)\s*"
)


class Function:
    def __init__(self, name, index, is_kernel, statement):
        self.name, self.index, self.is_kernel, self.statement = name, index, is_kernel, statement
        self.parameters = []  # the result first, if there is one
        self.body = None  # labels, and (statement, scope) for each instruction
        self.bounds = {}
        self.frame = Layout()
        self.registers = self.local_size = self.shared_size = 0

    def new_register(self):
        self.registers += 1
        return self.registers - 1


class Module:
    def __init__(self):
        self.scope = self._scope = Scope()
        self.functions = {}
        self.variables = []  # (statement, declaration, offset) for .global and .const
        self.data, self.shared = Layout(), Layout()

    def add(self, statement):
        kind, text, _ = statement
        function = self._scope.function
        if kind == "instruction" and function:
            function.body.append((statement, self._scope))
        elif kind == "label" and function:
            function.body.append(Label())
            self._scope.define(text, function.body[-1])
        elif kind == "brace" and function:
            self._scope = Scope(self._scope) if text == "{" else self._scope.outer
        elif kind == "table" and function:
            name, _, rest = text.partition(":")
            labels = re.findall(NAME, rest)
            self._scope.define(
                name.strip(), Table(labels[1:] if labels[0] == "branchtargets" else [])
            )
        elif kind == "directive" and text.startswith(".reg") and function:
            self._scope.declare_registers(text)
        elif kind == "directive":
            if not _PRAGMA.fullmatch(text):
                self._add_variable(statement, declaration(text), function)
        elif kind == "function" and not function:
            self._add_function(statement)
        elif kind != "header" or not _HEADER.fullmatch(text):
            raise Rejected("not understood")

    def finish(self):
        if self._scope.function:
            raise Rejected(f"{self._scope.function.name} never ends")

    def _add_variable(self, statement, variable, function):
        name, space, _, size, align, values, external = variable
        if space == "shared" and external and size is None:
            base, offset = "l.dynamic_shared", 0
        elif external or size is None:
            raise Rejected(f"{name} is not defined")
        elif space in ("global", "const"):
            base, offset = "l.data", self.data.place(size, align)
            self.variables.append((statement, variable, offset))
        elif values:
            raise Rejected(f"a .{space} variable cannot be initialised")
        elif space == "shared":
            base, offset = "u64(0)", self.shared.place(size, align)
            if function:
                function.shared_size += size
        elif function:
            base, offset = "l.frame", function.frame.place(size, align)
            function.local_size += size if space == "local" else 0
        else:
            raise Rejected(f".{space} outside a function")
        self._scope.define(name, Address(space, base, offset))

    def _add_function(self, statement):
        found = _FUNCTION.fullmatch(statement.text)
        if not found or _TUNING.sub("", found[5]).strip():
            raise Rejected("unknown directive")
        kind, result, name, parameters, tuning, ending = found.groups("")
        if name not in self.functions:
            self.functions[name] = Function(name, len(self.functions), kind == "entry", statement)
            self.scope.define(name, Address("code", "code_window", self.functions[name].index * 16))
        function = self.functions[name]
        if function.body is not None:
            if ending == "{":
                raise Rejected(f"{name} is defined twice")
            return
        texts = f"{result},{parameters}".split(",")
        function.parameters = [declaration(text) for text in texts if text.strip()]
        for bound, sizes in _TUNING.findall(tuning):
            if bound:
                function.bounds[bound] = [*map(int, sizes.split(",")), 1, 1][:3]
        if ending == "{":
            function.body = []
            self._scope = Scope(self.scope, function)
            for parameter in function.parameters:
                self._scope.define(parameter.name, Parameter(function.new_register()))
