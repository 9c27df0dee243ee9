"""The strings of programs/puppet.c."""

import struct

from tests.support.client import DEADLINE


class Puppet:
    def __init__(self, sock, lanes, result, process):
        sock.settimeout(DEADLINE)
        self.lanes = lanes
        self.result = result  # waits for `rpcd run`
        self.process = process
        self._sock = sock

    def open(self, port, mask, opcode):
        self._tell("o", port, mask, opcode)

    def get(self, port):
        self._tell("g", port)
        return bytearray(self._hear(64 * self.lanes))

    def put(self, port, packet):
        self._tell("p", port, payload=packet)

    def flip(self, port):
        self._tell("f", port)

    def set_flag(self, port, value):
        self._tell("s", port, value)

    def wait(self, port):
        self._tell("w", port)
        self._hear(8)

    def port_count(self):
        self._tell("n")
        return int.from_bytes(self._hear(8), "little")

    def host_function(self):
        """The address of a function that adds the two u64 that it is given."""
        self._tell("a")
        return int.from_bytes(self._hear(8), "little")

    def touch(self, address, size):
        self._tell("t", 0, address, size)

    def crash(self):
        self._tell("c")
        return self.result()

    def flip_and_crash(self, port):
        self._tell("C", port)
        return self.result()

    def finish(self):
        self._tell("r")
        return self.result()

    def _tell(self, what, port=0, a=0, b=0, payload=b""):
        self._sock.sendall(struct.pack("<IIQQ", ord(what), port, a, b) + payload)

    def _hear(self, size):
        data = b""
        while len(data) < size:
            piece = self._sock.recv(size - len(data))
            assert piece, f"the puppet died: {self.result()}"
            data += piece
        return data
