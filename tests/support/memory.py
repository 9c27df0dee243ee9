"""A device that is only a view of a channel in LLVM 22's layout, for tests in one process."""

import struct


class Memory:
    """`settle` lets the server act. Without it, `wait` only checks that it has."""

    def __init__(self, memory, ports, lanes, settle=lambda: None):
        self.lanes = lanes
        self._memory, self._ports, self._settle = memory, ports, settle

    def open(self, port, mask, opcode):
        struct.pack_into("<QI", self._memory, 8 * self._ports + 16 * port, mask, opcode)

    def get(self, port):
        return bytearray(self._memory[self._packet(port)])

    def put(self, port, packet):
        self._memory[self._packet(port)] = packet

    def flip(self, port):
        self._memory[4 * (self._ports + port)] ^= 1

    def ours(self, port):
        return self._memory[4 * port] == self._memory[4 * (self._ports + port)]

    def wait(self, port):
        if not self.ours(port):
            self._settle()
        assert self.ours(port), f"port {port} was not answered"

    def _packet(self, port):
        start = 24 * self._ports + 64 * self.lanes * port
        return slice(start, start + 64 * self.lanes)
