"""Probes of the ways to learn that a kernel has ended, and of what each does after a fault."""

import contextlib
import ctypes
import statistics
import threading
import time
from functools import partial

from rpcd_cuda.api import CudaError, call, cuda
from tests.gpu.rig import PATIENCE, STARTED, WRITTEN, Meanwhile, Rig, unless_unsupported, within

# Not through the bindings, some of which free a host function's record after its first call.
LIBCUDA = ctypes.CDLL("libcuda.so.1")


class BlockingEvent:
    def __init__(self, rig):
        self.rig = rig
        (self.event,) = call("cuEventCreate", cuda.CUevent_flags.CU_EVENT_BLOCKING_SYNC)

    def enqueue(self):
        call("cuEventRecord", self.event, self.rig.stream)

    def wait(self):
        call("cuEventSynchronize", self.event)


class HostFunction:
    def __init__(self, rig):
        self.stream, self.calls = ctypes.c_void_p(int(rig.stream)), threading.Semaphore(0)
        self.function = ctypes.CFUNCTYPE(None)(self.calls.release)

    def enqueue(self):
        assert LIBCUDA.cuLaunchHostFunc(self.stream, self.function, None) == 0

    def wait(self):
        self.calls.acquire()


class StreamCallback(HostFunction):
    def enqueue(self):
        assert LIBCUDA.cuStreamAddCallback(self.stream, self.function, None, 0) == 0


class StreamWrite:
    def __init__(self, rig):
        self.rig = rig

    def enqueue(self):
        call("cuStreamWriteValue32", self.rig.stream, self.rig.address + 4 * WRITTEN, 1, 0)

    def wait(self):
        while not self.rig.page[WRITTEN]:
            time.sleep(20e-6)


def completion():
    rig = Rig()
    for kind in BlockingEvent, HostFunction, StreamWrite:
        way = kind(rig)
        yield unless_unsupported(kind.__name__, partial(measure, rig, way, directly))
        yield unless_unsupported(f"{kind.__name__}, replayed", partial(measure, rig, way, replayed))


def directly(rig, way):
    return lambda: (rig.launch("hold"), way.enqueue())


def replayed(rig, way):
    inside = not isinstance(way, BlockingEvent)  # A captured event cannot be waited for.
    mode = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    call("cuStreamBeginCapture", rig.stream, mode)
    rig.launch("hold")
    if inside:
        way.enqueue()
    (graph,) = call("cuGraphInstantiate", *call("cuStreamEndCapture", rig.stream), 0)
    return lambda: (call("cuGraphLaunch", graph, rig.stream), inside or way.enqueue())


def measure(rig, way, launcher):
    start, delays, ends = launcher(rig, way), [], []
    for idle in [0.002] * 10 + [PATIENCE]:
        rig.clear()
        start()
        assert within(10, lambda: rig.page[STARTED])
        waiter = Meanwhile(rig, lambda: (way.wait(), ends.append(time.perf_counter())))
        before = time.process_time()
        waiter.join(idle)
        share = (time.process_time() - before) / idle
        assert waiter.is_alive(), f"the wait ended before the kernel: {waiter.error}"
        released = time.perf_counter()
        rig.release()
        waiter.join()
        delays.append(ends.pop() - released)
        rig.synchronize()
    return (
        f"wakes Python in {statistics.median(delays) * 1e6:.0f} us; waits at {share:.0%} of a core"
    )


def after_a_trap():
    return after_a_fault("trapping")


def after_a_bad_address():
    return after_a_fault("stray")


def after_a_fault(kernel):
    rig = Rig()
    rig.hold(kernel)
    ways = [kind(rig) for kind in (HostFunction, StreamCallback, StreamWrite, BlockingEvent)]
    for way in ways:
        way.enqueue()
    rig.release()
    event = Meanwhile(rig, ways.pop().wait)
    event.join(20)
    assert getattr(event.error, "is_fault", False), f"a blocking event gave {event.error!r}"
    yield f"BlockingEvent: returns, and rpcd says: {event.error}"
    for way in ways:
        waiter = threading.Thread(target=way.wait, daemon=True)
        waiter.start()
        waiter.join(PATIENCE)
        yield f"{type(way).__name__}: {'never fires' if waiter.is_alive() else 'fires'}"
    with contextlib.suppress(CudaError):
        call("cuMemAlloc", 1)
        yield "the error is not sticky"
    assert rig.page[STARTED]
    yield "what the kernel wrote before is still there"
