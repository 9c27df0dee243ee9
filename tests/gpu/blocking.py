"""A probe of which calls wait for a kernel that is waiting for the host."""

import mmap
from functools import partial

from rpcd_cuda.api import call, cuda
from tests.gpu.rig import Meanwhile, Rig, address_of, new_stream, unless_unsupported

SIZE = 2 << 20
KEPT = []  # memory that CUDA may still be using


def blocking():
    rig = Rig()
    yield "the waiting kernel is on a non-blocking stream"
    # Few streams, so that none shares the hardware's queue with the kernel's.
    side, third = new_stream(), new_stream()
    for subject, prepare in preparations(rig, side).items():
        yield unless_unsupported(subject, partial(try_under_a_kernel, rig, prepare, third))


def try_under_a_kernel(rig, prepare, stream):
    action, source, pinned = prepare(), device_memory(), pinned_memory()

    def copy():
        call("cuMemcpyDtoHAsync", pinned, source, 8, stream)
        call("cuStreamSynchronize", stream)

    rig.hold()
    caller = Meanwhile(rig, action)
    blocks = caller.is_blocked()
    third = Meanwhile(rig, copy)
    holds_up = third.is_blocked()
    rig.release()
    for thread in caller, third:
        thread.join()
        if thread.error:
            raise thread.error
    call("cuCtxSynchronize")
    return f"{'blocks' if blocks else 'returns'}, and a third thread's copy " + (
        "waits" if holds_up else "goes ahead"
    )


def preparations(rig, side):
    """Each makes ready, and returns the call to try."""

    def later(*arguments):
        return partial(call, *arguments)

    def on_a_side_stream(enqueue):
        return lambda: (enqueue(side), call("cuStreamSynchronize", side))

    def registered():
        call("cuMemHostRegister", address := pageable_memory(), SIZE, 0)
        return address

    def lazily_loaded():
        (module,) = call("cuModuleLoadData", rig.cubin)
        return on_a_side_stream(
            lambda stream: rig.launch(call("cuModuleGetFunction", module, b"nothing")[0], stream)
        )

    return {
        "nothing, as a control": lambda: lambda: None,
        "cuMemFree": lambda: later("cuMemFree", device_memory()),
        "cuMemAlloc": lambda: later("cuMemAlloc", 32 * SIZE),
        "cuMemAllocHost": lambda: later("cuMemAllocHost", 8 * SIZE),
        "cuMemsetD8": lambda: later("cuMemsetD8", device_memory(), 0, SIZE),
        "cuMemAllocAsync on a side stream": lambda: on_a_side_stream(
            later("cuMemAllocAsync", 32 * SIZE)
        ),
        "cuMemSetAccess": lambda: later("cuMemSetAccess", *virtual_memory(rig), [access(rig)], 1),
        "cuMemUnmap": lambda: later("cuMemUnmap", *virtual_memory(rig)),
        "cuMemFreeHost": lambda: later("cuMemFreeHost", pinned_memory()),
        "cuMemHostRegister": lambda: later("cuMemHostRegister", pageable_memory(), SIZE, 0),
        "cuMemHostUnregister": lambda: later("cuMemHostUnregister", registered()),
        "loading a module": lambda: later("cuModuleLoadData", rig.cubin),
        "the first use of a kernel": lazily_loaded,
        "cuMemcpyDtoH": lambda: later("cuMemcpyDtoH", pageable_memory(), device_memory(), SIZE),
        "an async copy to pageable memory": lambda: on_a_side_stream(
            later("cuMemcpyDtoHAsync", pageable_memory(), device_memory(), SIZE)
        ),
        "setting the stack limit": lambda: later(
            "cuCtxSetLimit", cuda.CUlimit.CU_LIMIT_STACK_SIZE, 3072
        ),
        "a kernel on another stream": lambda: on_a_side_stream(partial(rig.launch, "nothing")),
        "cuStreamSynchronize": lambda: rig.synchronize,
        "cuCtxSynchronize": lambda: later("cuCtxSynchronize"),
    }


def device_memory():
    return call("cuMemAlloc", SIZE)[0]


def pinned_memory():
    return call("cuMemAllocHost", SIZE)[0]


def pageable_memory():
    KEPT.append(mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE))
    return address_of(KEPT[-1])


def on_the_gpu(rig, description):
    description.location.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    description.location.id = int(rig.gpu.handle)
    return description


def access(rig):
    description = on_the_gpu(rig, cuda.CUmemAccessDesc())
    description.flags = cuda.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    return description


def virtual_memory(rig):
    kind = on_the_gpu(rig, cuda.CUmemAllocationProp())
    kind.type = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    (handle,) = call("cuMemCreate", SIZE, kind, 0)
    (address,) = call("cuMemAddressReserve", SIZE, 0, 0, 0)
    call("cuMemMap", address, SIZE, 0, handle, 0)
    return address, SIZE
