"""A client of LLVM's protocol, written from its description. It shares nothing with rpcd."""

import struct

DEADLINE = 60

NOOP, EXIT, WRITE_TO_STDOUT, WRITE_TO_STDERR, WRITE_TO_STREAM = range(0x63000000, 0x63000005)
FGETS, OPEN, CLOSE, MALLOC, FREE, HOST_CALL = range(0x63000007, 0x6300000D)
FSEEK, FFLUSH = 0x63000011, 0x63000013
PRINTF, PRINTF_PACKED = 0x63000015, 0x63000018
INCREMENT = 0x63008000

_CODES = {"i32": "<I", "i64": "<Q", "ptr": "<Q", "str": "<Q", "f64": "<d"}


def words(*values):
    return b"".join((value % 2**64).to_bytes(8, "little") for value in values)


def packets(strings):
    """The packets that carry a string from each lane."""
    framed = {lane: words(len(text)) + text for lane, text in strings.items()}
    longest = max(map(len, framed.values()))
    return [{lane: f[at : at + 64] for lane, f in framed.items()} for at in range(0, longest, 64)]


class Client:
    """`device` moves the packets: a Puppet or a Memory."""

    def __init__(self, device, llvm=23):
        self.device = device
        self._opcode_bits = 0xFFFF if llvm == 19 else 0xFFFFFFFF

    def open(self, opcode, lanes=(0,), port=0):
        self.device.wait(port)
        self.device.open(port, sum(1 << lane for lane in lanes), opcode & self._opcode_bits)
        return Call(self.device, port, sorted(lanes))

    def call(self, opcode, *values, port=0):
        """One packet each way, from lane 0."""
        return self.open(opcode, port=port).send({0: words(*values)}).recv_words()[0]

    def write(self, text):
        return self.open(WRITE_TO_STDOUT).send_strings({0: text}).recv_words()[0]

    def fopen(self, path, mode):
        call = self.open(OPEN).send_strings({0: path + b"\0"})
        return call.send({0: mode + b"\0"}).recv_words()[0]

    def fwrite(self, handle, text):
        call = self.open(WRITE_TO_STREAM).send({0: words(handle)})
        return call.send_strings({0: text}).recv_words()[0]

    def printf(self, lanes, packed=False):
        """`lanes` maps each to its format and a list of (type, value). Returns their results."""
        call = self.open(PRINTF_PACKED if packed else PRINTF, lanes)
        call.send_strings({lane: format + b"\0" for lane, (format, _) in lanes.items()})
        memory = {0: b""}
        areas = {lane: lay_out(args, packed, memory) for lane, (_, args) in lanes.items()}
        assert call.recv_words() == {lane: len(area) for lane, area in areas.items()}
        call.send_strings(areas)
        while True:
            reply = {lane: struct.unpack_from("<i4xQ", slot) for lane, slot in call.recv().items()}
            if not any(wanted for _, wanted in reply.values()):
                return {lane: result for lane, (result, _) in reply.items()}
            call.send_strings({lane: memory[wanted] for lane, (_, wanted) in reply.items()})


class Call:
    def __init__(self, device, port, lanes):
        self._device, self._port, self._lanes = device, port, lanes
        self._received = False

    def send(self, slots):
        self._device.wait(self._port)
        packet = self._device.get(self._port)
        for lane, data in slots.items():
            packet[64 * lane : 64 * lane + len(data)] = data
        self._device.put(self._port, packet)
        self._device.flip(self._port)
        self._received = False
        return self

    def send_strings(self, strings):
        for packet in packets(strings):
            self.send(packet)
        return self

    def recv(self):
        if self._received:
            self._device.flip(self._port)
        self._device.wait(self._port)
        self._received = True
        packet = self._device.get(self._port)
        return {lane: bytes(packet[64 * lane : 64 * lane + 64]) for lane in self._lanes}

    def recv_words(self):
        return {lane: struct.unpack_from("<q", slot)[0] for lane, slot in self.recv().items()}

    def recv_strings(self):
        first = self.recv()
        sizes = {lane: struct.unpack_from("<Q", slot)[0] for lane, slot in first.items()}
        texts = {lane: slot[8:] for lane, slot in first.items()}
        while any(len(texts[lane]) < size for lane, size in sizes.items()):
            texts = {lane: texts[lane] + slot for lane, slot in self.recv().items()}
        return {lane: texts[lane][:size] for lane, size in sizes.items()}


def lay_out(args, packed, memory):
    area = b""
    for kind, value in args:
        if kind == "str":
            address = 0 if value is None else 0x5000_0000_0000 + 0x1000 * len(memory)
            memory.setdefault(address, (value or b"") + b"\0")
            value = address
        size = struct.calcsize(_CODES[kind])
        area += b"\xee" * (0 if packed else -len(area) % size)
        area += struct.pack(_CODES[kind], value if kind == "f64" else value % 256**size)
    return area
