"""Probes of setting up: pinning, contexts, a first launch, and versions."""

import os
import re
import resource
import time
from pathlib import Path

from rpcd.driver import DriverError
from rpcd_cuda import api, bindings, nvrtc
from rpcd_cuda.api import call
from rpcd_cuda.context import CudaContext
from rpcd_cuda.gpu import list_gpus
from tests.gpu.rig import HERE, Rig, address_of, channel_memory
from tests.support.compilers import run_nvrtc

NOBODY = 65534


def timed(action):
    start = time.perf_counter()
    return action(), f"{(time.perf_counter() - start) * 1000:.1f} ms"


def registering():
    call("cuDriverGetVersion")  # The bindings load their libraries while those can be read.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    gpu = list_gpus()[0]
    for name in (
        "KERNEL_EXEC_TIMEOUT",
        "COMPUTE_MODE",
        "HOST_NATIVE_ATOMIC_SUPPORTED",
        "CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM",
        "HOST_REGISTER_SUPPORTED",
        "MPS_ENABLED",
    ):
        yield f"{name} is {gpu[name]}"
    context = CudaContext(gpu)
    memory = channel_memory(ports=8448)
    address, took = timed(lambda: context.map(memory))
    yield f"a sealed memfd of {len(memory)} bytes registers in {took}"
    yield f"that was as user {os.getuid()}, with `ulimit -l` at 64 KiB"
    yield f"the device's address is {'the' if address == address_of(memory) else 'not the'} host's"


def start_up():
    call("cuDriverGetVersion")  # The bindings' own first call is not to be timed.
    (gpu, *others), took = timed(list_gpus)
    yield f"cuInit and listing {1 + len(others)} GPUs take {took}"
    yield f"a context takes {timed(lambda: CudaContext(gpu))[1]}"
    free, total = call("cuMemGetInfo")
    yield f"with it idle, {(total - free) >> 20} of the GPU's {total >> 20} MiB are in use"


def unprompted_launch():
    rig = Rig()
    yield f"with no further call to CUDA, a kernel starts in {timed(rig.hold)[1]}"


def versions():
    rig = Rig()
    yield (
        f"cuda-bindings {bindings.version()} load and run a cubin of NVRTC {nvrtc.version()} "
        f"on a driver for CUDA {api.version()}"
    )
    ptx = run_nvrtc((HERE / "kernels.cu").read_text(), product="PTX")[1]
    ptx = ptx.replace(b".target sm_90", b".target sm_75")
    Path("ptx").write_bytes(ptx)
    name = "its PTX " + re.search(rb"\.version (\S+)", ptx)[1].decode()
    try:
        rig.context.load(Path("ptx"), None)
        yield f"{name} loads too"
    except DriverError as error:
        if "UNSUPPORTED_PTX_VERSION" not in str(error):
            raise
        yield f"{name} is refused with error 222"
