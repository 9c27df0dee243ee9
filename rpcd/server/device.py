"""One device's task: it runs the pump while there is traffic, and sleeps while there is none."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

import outcome
import trio
from structlog.typing import FilteringBoundLogger

from rpcd.control.status import Kill, Status, Stop
from rpcd.server.doorbell import Doorbell
from rpcd.wire.pump import Pump

T = TypeVar("T")
State = Literal["serving", "polling", "asleep", "closed"]

# How long the pump keeps the loop. Going round trio costs about a twentieth of this.
_SLICE = 0.002

# How long it spins on in silence: about what it costs to fall asleep and be woken.
_SPIN = 0.000_2


class Tenant(Protocol):
    """What a device needs of an attachment."""

    users: int

    @property
    def rings(self) -> bool: ...
    def flush(self) -> None: ...
    def stop(self, cause: Stop) -> None: ...


@dataclass(frozen=True)
class DeviceStatistics:
    name: str
    state: State
    attachments: int
    users: int
    calls: int
    wakeups: int


class Device:
    """Only `serve`'s task touches the pump. Other tasks send it work with `within_task`."""

    def __init__(self, name: str, log: FilteringBoundLogger) -> None:
        self.name = name
        self.log = log.bind(device=name)
        self.doorbell = Doorbell()
        self._pump = Pump(self.doorbell.fileno())
        self._tenants: list[Tenant] = []
        self._errands: deque[Callable[[], None]] = deque()
        self._drains: deque[tuple[int, trio.Event]] = deque()  # in the order they fall due
        self._state: State = "serving"
        self._wakeups = 0
        self._poller = trio.CapacityLimiter(1)  # so that it never queues behind other threads
        self._closing = False
        self._closed = trio.Event()

    def statistics(self) -> DeviceStatistics:
        users = sum(tenant.users for tenant in self._tenants)
        return DeviceStatistics(
            self.name, self._state, len(self._tenants), users, self._pump.calls, self._wakeups
        )

    def attach(self, tenant: Tenant) -> None:
        if self._closing:
            raise Stop(Status.FAILED, f"{self.name} is being unloaded")
        self._tenants.append(tenant)

    def detach(self, tenant: Tenant) -> None:
        self._tenants.remove(tenant)
        self.doorbell.ring()

    async def within_task(self, errand: Callable[[Pump], T]) -> T:
        """Have the device's task call `errand` between two slices. This cannot be cancelled."""
        results: list[outcome.Maybe[T]] = []
        done = trio.Event()

        def run() -> None:
            results.append(outcome.capture(errand, self._pump))
            done.set()

        if self._state == "closed":  # The task has crashed, so the pump is anyone's.
            return errand(self._pump)
        self._errands.append(run)
        self.doorbell.ring()
        with trio.CancelScope(shield=True):
            await done.wait()
        return results[0].unwrap()

    async def drain(self) -> None:
        """Return once every packet that has been sent so far has been acted on."""
        drained = trio.Event()
        await self.within_task(lambda pump: self._drains.append((pump.scan(), drained)))
        await drained.wait()

    def close(self) -> None:
        """Take no more attachments. The task ends when those that are here have left."""
        self._closing = True
        self.doorbell.ring()

    def evict(self) -> None:
        """Close, and kill the attachments."""
        self.close()
        for tenant in list(self._tenants):
            tenant.stop(Kill(Status.KILLED, f"killed, because {self.name} is being unloaded"))

    async def wait_closed(self, grace: float) -> None:
        """Wait for the task to end, and evict whoever is still here after `grace` seconds."""
        with trio.move_on_after(grace):
            await self._closed.wait()
        self.evict()
        await self._closed.wait()

    async def serve(self) -> None:
        """Serve until closed. Attachments need this task to leave, so it ignores cancellation."""
        self.log.info("device started")
        try:
            with trio.CancelScope(shield=True):
                while self._tenants or not self._closing:
                    if self._serve_slice():
                        await trio.lowlevel.checkpoint()
                    else:
                        await self._sleep()
        finally:
            self._state = "closed"
            while self._errands:
                self._errands.popleft()()
            self.doorbell.close()
            self._closed.set()
            self.log.info("device closed", calls=self._pump.calls, wakeups=self._wakeups)

    def _serve_slice(self) -> bool:
        """False if there is nothing to do until someone rings or flips."""
        while self._errands:
            self._errands.popleft()()
        in_use = any(tenant.users for tenant in self._tenants)
        busy = self._pump.run(_SLICE, _SPIN if in_use else 0)
        for tenant in self._tenants:
            tenant.flush()
        while self._drains and self._drains[0][0] <= self._pump.turns:
            self._drains.popleft()[1].set()
        return busy or not self._pump.doze()

    async def _sleep(self) -> None:
        if all(tenant.rings for tenant in self._tenants if tenant.users):
            self._state = "asleep"
            await trio.lowlevel.wait_readable(self.doorbell)
        else:
            # The thread reads the channels, so it is never abandoned. Ringing brings it back.
            self._state = "polling"
            await trio.to_thread.run_sync(self._pump.wait, limiter=self._poller)
        self.doorbell.clear()
        self._state = "serving"
        self._wakeups += 1
