"""One owner on one device, with its streams, heap, user count and channels."""

from contextlib import closing
from functools import partial

import trio

from rpcd.control.framing import Message
from rpcd.control.limits import Limits
from rpcd.control.messages import ChannelShape, Heap, Written
from rpcd.control.status import Status, Stop
from rpcd.libc.arena import Arena
from rpcd.libc.services import Libc, refuse
from rpcd.server.channel import Channel
from rpcd.server.device import Device
from rpcd.server.peer import Peer, WithFds, parse
from rpcd.server.verdict import Verdict
from rpcd.wire import pump
from rpcd.wire.opcodes import numbering


class Attachment:
    """Answers its owner's methods from when it is made. Whoever makes it must `aclose` it."""

    def __init__(
        self, device: Device, *, caller: Peer, owner: Peer, verdict: Verdict, limits: Limits
    ) -> None:
        self.users = 0
        self._device = device
        self._verdict = verdict
        self._limits = limits
        self._libc = Libc(caller, owner, limits)
        self._channels: dict[Channel, pump.Channel] = {}
        self._progress = trio.lowlevel.ParkingLot()
        self._ended = False

        device.attach(self)
        caller.notifications["written"] = self._written
        owner.methods |= {
            "heap": self._heap,
            "channel": self._channel,
            "submit": self._submit,
            "complete": self._complete,
        }

    @property
    def rings(self) -> bool:
        return all(channel.rings for channel in self._channels)

    def flush(self) -> None:
        self._libc.output.flush()

    def stop(self, cause: Stop) -> None:
        self._verdict.stop(cause)
        for channel in self._channels:
            channel.stop()

    async def end(self) -> list[str]:
        """The owner is gone: serve what it left, and let go of its channels.

        Returns a description of each call that was cut short.
        """
        self._ended = True
        await self._device.drain()
        self._libc.output.release()
        self._libc.streams.release()
        return await self._device.within_task(self._leave)

    async def deliver(self) -> Stop | None:
        """Wait until the caller has written everything. If any was lost, returns why.

        A slow reader is waited for; after a kill, only as long as it makes progress.
        """
        output = self._libc.output
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._give_up_when_stalled, nursery.cancel_scope)
            while output.unwritten > 0:
                await self._progress.park()
            nursery.cancel_scope.cancel()

        failures = self._libc.streams.unreported_failures()
        if output.unwritten > 0 and (kill := self._verdict.kill):
            stalled = (
                f"{output.unwritten} bytes of output were not delivered, "
                f"because nothing was read for {self._limits.drain:g} s"
            )
            return Stop(kill.status, "; ".join([*failures, stalled]))
        if self._libc.streams.pipe_closed:
            return Stop(Status.CLOSED_PIPE, "; ".join(failures))
        return Stop(Status.FAILED, "; ".join(failures)) if failures else None

    async def aclose(self) -> None:
        """Leave the device. This finishes even if cancelled."""
        self._ended = True
        await self._device.within_task(self._leave)
        self._device.detach(self)

    async def _heap(self, request: Message) -> None:
        heap = parse(request, Heap)
        if self._libc.heap.arena.size or heap["address"] <= 0 or heap["size"] < 0:
            raise Stop(Status.FAILED, "an attachment has one heap, at an address other than 0")
        self._libc.heap.arena = Arena(heap["address"], heap["size"])

    async def _channel(self, request: Message) -> WithFds:
        shape = parse(request, ChannelShape)
        try:
            channel = await self._device.within_task(partial(self._join, shape))
        except OSError as error:
            raise Stop(Status.FAILED, f"could not make a channel: {error.strerror}") from error
        self._check_attached()
        return WithFds(None, [channel.fd, self._device.doorbell.fileno()])

    async def _submit(self, _: Message) -> None:
        self._check_attached()
        self.users += 1
        self._device.doorbell.ring()

    async def _complete(self, _: Message) -> None:
        await self._device.drain()
        if not self.users:
            raise Stop(Status.FAILED, "complete came without a submit")
        self.users -= 1
        self._device.doorbell.ring()

    def _written(self, report: Message) -> None:
        self._libc.streams.written(parse(report, Written))
        if self._libc.streams.pipe_closed:
            self.stop(Stop(Status.CLOSED_PIPE))
        self._progress.unpark_all()

    async def _give_up_when_stalled(self, delivery: trio.CancelScope) -> None:
        await self._verdict.killed.wait()
        while True:
            delivery.deadline = trio.current_time() + self._limits.drain
            await self._progress.park()

    def _check_attached(self) -> None:
        if self._ended:
            raise Stop(Status.FAILED, "the attachment has ended")

    def _join(self, shape: ChannelShape, device_pump: pump.Pump) -> Channel:
        self._check_attached()
        channel = Channel(shape)
        self._channels[channel] = device_pump.join(
            channel.memory,
            channel.offsets,
            ports=channel.ports,
            lanes=channel.lanes,
            opcode_mask=channel.layout.opcode_mask,
            max_string=self._limits.string,
            handlers=self._libc.handlers(channel.layout),
            fallback=refuse,
            on_error=self._on_error,
        )
        if self._verdict.cause:
            channel.stop()
        return channel

    def _leave(self, device_pump: pump.Pump) -> list[str]:
        cut_short = []
        while self._channels:
            channel, joined = self._channels.popitem()
            with closing(channel):
                names = numbering(channel.layout)
                cut_short += [f"{names[op].name} on port {at}" for at, op in joined.unfinished()]
                device_pump.leave(joined)
        self.users = 0
        return cut_short

    def _on_error(self, error: BaseException) -> None:
        """Whatever goes wrong in a call ends this attachment, and nothing else."""
        if isinstance(error, Stop):
            self.stop(error)
        elif isinstance(error, pump.ProtocolError):
            advice = "look for a stray write on the device, or a wrong --lanes"
            self.stop(Stop(Status.FAULT, f"protocol violation on {error}; {advice}"))
        else:
            self._device.log.error("a call failed", exc_info=error)
            self.stop(Stop(Status.FAILED, f"rpcd failed while serving a call: {error!r}"))
