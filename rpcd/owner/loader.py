"""Running a loaded image as a job says: its heap, its arguments, and its kernels."""

import ctypes
import struct
from collections.abc import Sequence

from rpcd.control.connection import Connection
from rpcd.control.framing import to_bytes
from rpcd.control.messages import Heap, Job
from rpcd.driver import START_KERNEL, Argument, Context, Dim3, DriverError, Image
from rpcd.owner import client

_SLAB = (
    2 << 20
)  # A heap that starts on a multiple of this holds all the slabs that its size allows.
_STATUS = struct.Struct("<i")


def run_program(server: Connection, context: Context, image: Image, job: Job) -> int:
    """Returns the exit status, once every call has been served. Raises `DeviceFault`."""
    _check_kernels(image, job)
    client.connect(server, context, image, job["ports"])
    _reserve_heap(server, context, job["heap"])
    envp = _copy_strings(context, job["environment"])
    client.set_pointer(context, image, "__rpcd_environment", envp)

    if job["kernels"]:
        for kernel in job["kernels"]:
            _launch(server, image, kernel, job, [])
        return 0

    argv = _copy_strings(context, job["argv"])
    status = context.allocate(_STATUS.size)
    context.write(status, _STATUS.pack(0))
    pointers = map(ctypes.c_uint64, (argv, envp, status))
    _launch(server, image, START_KERNEL, job, [ctypes.c_int(len(job["argv"])), *pointers])
    return int(_STATUS.unpack(context.read(status, _STATUS.size))[0]) & 0xFF


def _check_kernels(image: Image, job: Job) -> None:
    program = job["argv"][0]
    if not job["kernels"] and not image.has_kernel(START_KERNEL):
        raise DriverError(
            f"{program} has no `__device__ int rpcd_main(int, char **)`; include <rpcd.h> and "
            "define that in place of a host's main, or name a kernel with --kernel"
        )
    for kernel in job["kernels"]:
        if not image.has_kernel(kernel):
            raise DriverError(
                f"{program} has no kernel {kernel}; --kernel names a __global__ function "
                "that is not static and has no parameters"
            )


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


def _launch(
    server: Connection, image: Image, kernel: str, job: Job, args: Sequence[Argument]
) -> None:
    # Before the launch, which may not return until the kernel has had its replies.
    server.request("submit")
    try:
        image.launch(kernel, Dim3(*job["blocks"]), Dim3(*job["threads"]), args).wait()
    finally:
        server.request("complete")
