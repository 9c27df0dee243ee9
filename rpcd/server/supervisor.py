"""The supervisor: the loaded drivers, and one task for each of their devices."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from structlog.typing import FilteringBoundLogger

from rpcd.control.limits import Limits
from rpcd.control.status import Status, Stop
from rpcd.server.device import Device, DeviceStatistics


class Supervisor:
    """Made by `open_supervisor`. To the server a driver is only a name for a set of devices."""

    def __init__(self, nursery: trio.Nursery, limits: Limits, log: FilteringBoundLogger) -> None:
        self.limits = limits
        self.log = log
        self.terminated = trio.Event()  # The last driver has been unloaded.
        self._nursery = nursery
        self._drivers: dict[str, dict[str, Device]] = {}
        self._unloading: dict[str, trio.Event] = {}
        self._terminating = False

    def statistics(self) -> list[DeviceStatistics]:
        return [device.statistics() for device in self._devices()]

    def load(self, driver: str, devices: Sequence[str]) -> None:
        """Start a task for each of the driver's devices that has none yet."""
        if self._terminating:
            raise Stop(Status.FAILED, "the server is shutting down")
        if driver in self._unloading:
            raise Stop(Status.FAILED, f"the {driver} driver is being unloaded")
        loaded = self._drivers.setdefault(driver, {})
        for name in devices:
            if name not in loaded:
                loaded[name] = Device(name, self.log)
                self._nursery.start_soon(loaded[name].serve, name=f"device {name}")

    def device(self, driver: str, name: str) -> Device:
        try:
            return self._drivers[driver][name]
        except KeyError:
            raise Stop(Status.FAILED, f"no loaded driver has a device {name}") from None

    async def unload(self, driver: str) -> None:
        """Wait for the driver's jobs, or kill them after the grace period, and end its tasks.

        Unloading the last driver is shutdown. Cancelling this call does not stop the unloading.
        """
        if driver not in self._drivers:
            raise Stop(Status.FAILED, f"no driver named {driver} is loaded")
        await self._begin_unload(driver).wait()

    async def shutdown(self) -> None:
        self._terminating = True
        for unloaded in [self._begin_unload(driver) for driver in self._drivers]:
            await unloaded.wait()
        self.terminated.set()

    def _begin_unload(self, driver: str) -> trio.Event:
        if driver not in self._unloading:
            self._unloading[driver] = trio.Event()
            self._terminating |= len(self._unloading) == len(self._drivers)
            for device in self._drivers[driver].values():
                device.close()
            self._nursery.start_soon(self._finish_unload, driver)
        return self._unloading[driver]

    async def _finish_unload(self, driver: str) -> None:
        async with trio.open_nursery() as nursery:
            for device in self._drivers[driver].values():
                nursery.start_soon(device.wait_closed, self.limits.grace)
        del self._drivers[driver]
        self._unloading.pop(driver).set()
        self.log.info("driver unloaded", driver=driver)
        if not self._drivers:
            self.terminated.set()

    def _devices(self) -> list[Device]:
        return [device for devices in self._drivers.values() for device in devices.values()]


@asynccontextmanager
async def open_supervisor(limits: Limits, log: FilteringBoundLogger) -> AsyncIterator[Supervisor]:
    """Leaving the block shuts down, and no task outlives it. Cancelling skips the grace."""
    async with trio.open_nursery() as nursery:
        supervisor = Supervisor(nursery, limits, log)
        try:
            yield supervisor
            await supervisor.shutdown()
        finally:
            for device in supervisor._devices():
                device.evict()
