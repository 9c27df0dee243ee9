"""Running a loaded image as a job says: its heap, its stack, its arguments, and its kernels."""

import ctypes
import os
import re
import struct
from collections.abc import Sequence

from rpcd.control.connection import Connection
from rpcd.control.framing import to_bytes
from rpcd.control.messages import Heap, Job, environment_of
from rpcd.driver import Argument, Context, DriverError, Image
from rpcd.owner import client
from rpcd.owner.plan import Input, Step, make_plan

# A heap that starts on a multiple of this holds all the slabs that its size allows.
_SLAB = 2 << 20
_STATUS = struct.Struct("<i")
_STACK_VARIABLE = "LIBOMPTARGET_STACK_SIZE"


def run_program(server: Connection, context: Context, image: Image, job: Job) -> int:
    """Returns the exit status, once every call has been served. Raises `DeviceFault`."""
    plan = make_plan(image, job)
    _reserve_stack(context, job, plan.stack)
    if client.connect(server, context, image, job["ports"]):
        _reserve_heap(server, context, job["heap"])
    argv, envp = (_copy_strings(context, job[key]) for key in ("argv", "environment"))
    client.set_pointer(context, image, "__rpcd_environment", envp)
    status = context.allocate(_STATUS.size)
    context.write(status, _STATUS.pack(0))
    if job["print_resources"]:
        _print_resources(image, plan.steps)

    def result() -> int:
        return int(*_STATUS.unpack(context.read(status, _STATUS.size)))

    def arguments(input: Input) -> list[Argument]:
        words = [ctypes.c_int(len(job["argv"])), ctypes.c_uint64(argv), ctypes.c_uint64(envp)]
        match input:
            case Input.NOTHING:
                return []
            case Input.WORDS:
                return [*words]
            case Input.WORDS_AND_STATUS:
                return [*words, ctypes.c_uint64(status)]
            case Input.RESULT:
                return [ctypes.c_int(result())]

    for step in plan.steps:
        _launch(server, image, step, arguments(step.input))
    return result() & 0xFF


def _reserve_stack(context: Context, job: Job, size: int | None) -> None:
    if text := environment_of(job).get(_STACK_VARIABLE.encode()):
        if not re.fullmatch(rb"[1-9][0-9]{0,14}", text):
            raise DriverError(f"{_STACK_VARIABLE} is {os.fsdecode(text)!r}; give a number of bytes")
        size = int(text)
    if size is not None:
        try:
            context.reserve_stack(size)
        except DriverError as error:
            raise DriverError(f"{error}; set {_STACK_VARIABLE} lower") from error


def _reserve_heap(server: Connection, context: Context, size: int) -> None:
    if size:
        try:
            address = context.allocate(size + _SLAB)
        except DriverError as error:
            raise DriverError(f"no heap: {error}; lower --heap") from error
        server.request("heap", Heap(address=address + -address % _SLAB, size=size))


def _copy_strings(context: Context, texts: Sequence[str]) -> int:
    """One block: an array of pointers that ends in null, then the strings."""
    strings = [to_bytes(text) + b"\0" for text in texts]
    table = struct.Struct(f"<{len(strings) + 1}Q")
    address = context.allocate(table.size + sum(map(len, strings)))
    pointers, end = [], address + table.size
    for string in strings:
        pointers.append(end)
        end += len(string)
    context.write(address, table.pack(*pointers, 0) + b"".join(strings))
    return address


def _print_resources(image: Image, steps: Sequence[Step]) -> None:
    """All before the first launch, because this passes the queue of the program's output by."""
    for step in steps:
        if (registers := image.describe(step.kernel).registers) is not None:
            print(f"{step.kernel} registers: {registers}", flush=True)


def _launch(server: Connection, image: Image, step: Step, args: Sequence[Argument]) -> None:
    # Before the launch, which may not return until the kernel has had its replies.
    server.request("submit")
    try:
        image.launch(step.kernel, step.blocks, step.threads, args).wait()
    finally:
        server.request("complete")
