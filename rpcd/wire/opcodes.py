"""The numbers of LLVM's opcodes."""

from enum import IntEnum

from rpcd.wire.layout import Layout

_LIBC = ord("c") << 24
_OFFLOAD = ord("o") << 24


class Opcode(IntEnum):
    NOOP = _LIBC + 0
    EXIT = _LIBC + 1
    WRITE_TO_STDOUT = _LIBC + 2
    WRITE_TO_STDERR = _LIBC + 3
    WRITE_TO_STREAM = _LIBC + 4
    WRITE_TO_STDOUT_NEWLINE = _LIBC + 5
    READ_FROM_STREAM = _LIBC + 6
    READ_FGETS = _LIBC + 7
    OPEN_FILE = _LIBC + 8
    CLOSE_FILE = _LIBC + 9
    MALLOC = _LIBC + 10
    FREE = _LIBC + 11
    HOST_CALL = _LIBC + 12
    ABORT = _LIBC + 13
    FEOF = _LIBC + 14
    FERROR = _LIBC + 15
    CLEARERR = _LIBC + 16
    FSEEK = _LIBC + 17
    FTELL = _LIBC + 18
    FFLUSH = _LIBC + 19
    UNGETC = _LIBC + 20
    PRINTF_TO_STDOUT = _LIBC + 21
    PRINTF_TO_STDERR = _LIBC + 22
    PRINTF_TO_STREAM = _LIBC + 23
    PRINTF_TO_STDOUT_PACKED = _LIBC + 24
    PRINTF_TO_STDERR_PACKED = _LIBC + 25
    PRINTF_TO_STREAM_PACKED = _LIBC + 26
    REMOVE = _LIBC + 27
    RENAME = _LIBC + 28
    SYSTEM = _LIBC + 29
    TEST_INCREMENT = _LIBC + 0x8000
    TEST_INTERFACE = _LIBC + 0x8001
    TEST_STREAM = _LIBC + 0x8002


# 20 and 21 cannot be told from 22 by their images, so both numberings are always served.
_OLD_TESTS = {
    0x8000: Opcode.NOOP,
    0x8001: Opcode.TEST_INCREMENT,
    0x8002: Opcode.TEST_INTERFACE,
    0x8003: Opcode.TEST_STREAM,
}


def numbering(layout: Layout) -> dict[int, Opcode]:
    """What each number in a port's header means in `layout`."""
    if layout.llvm == 19:
        return {op - _LIBC: op for op in Opcode if op <= Opcode.REMOVE} | _OLD_TESTS
    return {op.value: op for op in Opcode} | {_OFFLOAD: Opcode.HOST_CALL} | _OLD_TESTS
