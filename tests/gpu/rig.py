"""What the probes share: a context, a page that both sides see, and kernels that use it."""

import ctypes
import os
import threading
import time
from pathlib import Path

from rpcd.control.messages import ChannelShape
from rpcd.driver import Build, DriverError
from rpcd.server.channel import Channel
from rpcd_cuda.api import call, cuda
from rpcd_cuda.context import CudaContext
from rpcd_cuda.gpu import list_gpus

HERE = Path(__file__).parent
SMALL = bool(os.environ.get("PROBE_SMALL"))
PATIENCE = 0.1 if SMALL else 0.5  # seconds after which a call counts as blocked

STARTED, RELEASE, WRITTEN = 0, 1, 2  # words of the page


def channel_memory(ports):
    """A sealed memfd, as the server makes them."""
    return Channel(ChannelShape(llvm=23, ports=ports, lanes=32, rings=False)).memory


def address_of(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def new_stream():
    return call("cuStreamCreate", cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)[0]


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        os.sched_yield()
    return True


class Rig:
    def __init__(self):
        self.gpu = list_gpus()[0]
        self.context = CudaContext(self.gpu)
        (self.current,) = call("cuCtxGetCurrent")
        self.stream = new_stream()
        memory = channel_memory(ports=1)
        self.page, self.address = memoryview(memory).cast("I"), self.context.map(memory)

        self.gpu.compiler().compile(Build([str(HERE / "kernels.cu")]), Path("kernels"))
        self.cubin = Path("kernels").read_bytes()
        (self.module,) = call("cuModuleLoadData", self.cubin)
        self.kernels = {
            name: call("cuModuleGetFunction", self.module, name.encode())[0]
            for name in ("hold", "nothing", "trapping", "stray")
        }
        self.launch("nothing")
        self.synchronize()

    def launch(self, name, stream=None):
        kernel = self.kernels[name] if isinstance(name, str) else name
        arguments = ((self.address,), (ctypes.c_uint64,))
        call("cuLaunchKernel", kernel, *[1] * 6, 0, stream or self.stream, arguments, 0)

    def clear(self):
        self.page[STARTED] = self.page[RELEASE] = self.page[WRITTEN] = 0

    def hold(self, name="hold"):
        """Start a kernel that waits for `release`."""
        self.clear()
        self.launch(name)
        assert within(10, lambda: self.page[STARTED]), "the kernel did not start unprompted"

    def release(self):
        self.page[RELEASE] = 1

    def synchronize(self):
        call("cuStreamSynchronize", self.stream)


class Meanwhile(threading.Thread):
    """Does something on another thread, in the rig's context."""

    def __init__(self, rig, action):
        super().__init__(daemon=True)
        self._rig, self._action, self.error = rig, action, None
        self.start()

    def run(self):
        try:
            call("cuCtxSetCurrent", self._rig.current)
            self._action()
        except Exception as error:
            self.error = error

    def is_blocked(self):
        self.join(PATIENCE)
        return self.is_alive()


def unless_unsupported(subject, measure):
    """A driver that lacks a function is a finding, and no failure."""
    try:
        return f"{subject}: {measure()}"
    except (DriverError, RuntimeError) as error:
        if "NOT_SUPPORTED" not in str(error) and "not found" not in str(error):
            raise
        return f"{subject}: not supported"
