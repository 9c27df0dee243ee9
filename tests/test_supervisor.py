"""The supervisor and its device tasks, with the test as owner, caller and device."""

import mmap
import os
import socket
import tracemalloc
from contextlib import asynccontextmanager

import pytest
import structlog
import trio
import trio.testing

from rpcd import __version__
from rpcd.control.framing import Decoder, Message, encode
from rpcd.control.limits import Limits
from rpcd.control.status import Stop
from rpcd.server.attachment import Attachment
from rpcd.server.peer import Peer
from rpcd.server.supervisor import open_supervisor
from rpcd.server.verdict import Verdict
from tests.support import client as wire
from tests.support.client import Client, words
from tests.support.memory import Memory

PORTS, LANES = 128, 1


@asynccontextmanager
async def supervised(**limits):
    log = structlog.wrap_logger(structlog.testing.ReturnLogger())
    descriptors, tasks = len(os.listdir("/proc/self/fd")), trio.lowlevel.current_statistics()
    with trio.fail_after(60):
        async with open_supervisor(Limits(**limits), log) as supervisor:
            supervisor.load("one", ["one:0"])
            yield supervisor
    assert trio.lowlevel.current_statistics().tasks_living == tasks.tasks_living
    assert len(os.listdir("/proc/self/fd")) == descriptors
    with open("/proc/self/maps") as maps:  # noqa: ASYNC230
        assert "rpcd-channel" not in maps.read()


class Remote:
    """The far end of one socket, which plays both the owner and the caller."""

    def __init__(self, sock):
        self.sock, self.decoder = sock, Decoder()
        self.requests, self._replies = [], []

    async def request(self, method, **params):
        self.sock.sendall(encode(Message(method, params, id=1)))
        while not self._replies:
            await trio.lowlevel.wait_readable(self.sock)
            for message in self.decoder.receive(self.sock):
                (self.requests if message.method else self._replies).append(message)
        reply = self._replies.pop()
        if isinstance(reply.body, Stop):
            raise reply.body
        return reply

    async def open_channel(self, rings):
        reply = await self.request("channel", llvm=20, ports=PORTS, lanes=LANES, rings=rings)
        memfd, self.doorbell = reply.fds
        with pytest.raises(PermissionError):
            os.ftruncate(memfd, 0)
        self.memory = mmap.mmap(memfd, 0)
        os.close(memfd)
        self.device = Memory(self.memory, PORTS, LANES)
        self.client = Client(self.device)

    def word(self, index):
        """One of the words after LLVM's buffer: 0 is stop, 1 is asleep."""
        return int.from_bytes(self.memory[88 * PORTS + 4 * index :][:4], "little")

    async def increment(self, value, rings):
        call = self.client.open(wire.INCREMENT).send({0: words(value)})
        if rings and self.word(1):
            os.eventfd_write(self.doorbell, 1)
        await until(lambda: self.device.ours(0))
        return call.recv_words()[0]


@asynccontextmanager
async def attached(supervisor, driver="one", name="one:0", rings=True):
    ours, theirs = socket.socketpair()
    peer, remote = Peer(theirs), Remote(ours)
    with ours:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(peer.serve)
            remote.verdict = Verdict()
            remote.attachment = Attachment(
                supervisor.device(driver, name),
                caller=peer,
                owner=peer,
                verdict=remote.verdict,
                limits=supervisor.limits,
            )
            await remote.open_channel(rings)
            try:
                yield remote
            finally:
                os.close(remote.doorbell)
                remote.memory.close()
                await remote.attachment.aclose()
                peer.close()


async def until(condition):
    while not condition():
        await trio.lowlevel.checkpoint()


def first_device(supervisor):
    return supervisor.statistics()[0]


async def test_users_follow_submit_and_complete_and_never_go_negative():
    async with supervised() as supervisor, attached(supervisor) as a, attached(supervisor) as b:
        for remote, method, users in [
            (a, "submit", 1),
            (a, "submit", 2),
            (b, "submit", 3),
            (a, "complete", 2),
            (a, "complete", 1),
        ]:
            await remote.request(method)
            assert first_device(supervisor).users == users
        with pytest.raises(Stop, match="without a submit"):
            await a.request("complete")
        assert first_device(supervisor).users == 1


async def test_users_do_not_stick_when_their_owner_goes():
    async with supervised() as supervisor:
        async with attached(supervisor, rings=False) as remote:
            await remote.request("submit")
            await until(lambda: first_device(supervisor).state == "polling")
            await remote.attachment.end()
            assert first_device(supervisor).users == 0
            with pytest.raises(Stop, match="has ended"):
                await remote.request("submit")
        await until(lambda: first_device(supervisor).state == "asleep")


@pytest.mark.parametrize(("rings", "users"), [(True, 0), (False, 0), (True, 1)])
async def test_an_idle_device_sleeps_on_the_doorbell_with_no_timer(rings, users):
    async with supervised() as supervisor, attached(supervisor, rings=rings) as remote:
        for method in ["submit"] if users else ["submit", "complete"]:
            await remote.request(method)
        await until(lambda: first_device(supervisor).state == "asleep")
        await trio.testing.wait_all_tasks_blocked(0.01)
        assert trio.lowlevel.current_statistics().seconds_to_next_deadline > 30  # the test's own
        assert first_device(supervisor).state == "asleep"
        assert remote.word(1) != 0


@pytest.mark.parametrize("rings", [True, False])
async def test_no_wake_up_is_lost_wherever_the_task_is(rings):
    async with supervised() as supervisor, attached(supervisor, rings=rings) as remote:
        await remote.request("submit")
        for value in range(600):
            for _ in range(value % 7):
                await trio.lowlevel.checkpoint()
            assert await remote.increment(value, rings) == value + 1
        assert first_device(supervisor).wakeups > 100


@pytest.mark.parametrize("rings", [True, False])
async def test_complete_waits_for_a_last_drain(rings):
    async with supervised() as supervisor, attached(supervisor, rings=rings) as remote:
        for repeat in range(1, 201):
            await remote.request("submit")
            for port in range(100):
                remote.client.open(wire.NOOP, port=port).send({})
            await remote.request("complete")
            assert all(map(remote.device.ours, range(100)))
            assert first_device(supervisor).calls == 100 * repeat


async def test_a_full_queue_holds_up_only_writes_and_is_let_in_at_the_end():
    async with supervised(unwritten=100) as supervisor, attached(supervisor) as remote:
        await remote.request("submit")
        for port in range(1, 6):
            remote.client.open(wire.WRITE_TO_STDOUT, port=port).send_strings({0: b"%d" % port * 40})
        assert await remote.increment(1, rings=True) == 2
        await remote.request("complete")
        assert [port for port in range(1, 6) if remote.device.ours(port)] == [1, 2, 3]

        remote.sock.sendall(encode(Message("written", {"size": 40, "failures": []})))
        await until(lambda: remote.device.ours(4))
        assert not remote.device.ours(5)

        await remote.attachment.end()
        await remote.request("hello", version=__version__)
        text = b"".join(request.data for request in remote.requests)
        assert text == b"".join(b"%d" % port * 40 for port in range(1, 6))


async def test_a_printf_that_waits_for_room_has_not_been_rendered():
    async with supervised(unwritten=1) as supervisor, attached(supervisor) as remote:
        await remote.request("submit")
        calls = [remote.client.open(wire.PRINTF, port=port) for port in range(100)]
        for call in calls:
            call.send_strings({0: b"%200000d\0"})
        await remote.request("complete")
        await remote.request("submit")
        tracemalloc.start()
        for call in calls:
            call.send_strings({0: bytes(4)})
        await remote.request("complete")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert sum(map(remote.device.ours, range(100))) == 1
        assert peak < 20 * 200_000


async def test_a_violation_stops_its_own_attachment_and_no_other():
    async with (
        supervised() as supervisor,
        attached(supervisor) as bad,
        attached(supervisor) as good,
    ):
        await bad.request("submit")
        await good.request("submit")
        bad.client.open(wire.NOOP, lanes=[9]).send({})
        assert await good.increment(1, rings=True) == 2
        assert (bad.verdict.cause.status, bad.word(0)) == (139, 1)
        assert (good.verdict.cause, good.word(0)) == (None, 0)


async def test_loading_again_starts_nothing_twice():
    async with supervised() as supervisor:
        supervisor.load("one", ["one:0", "one:1"])
        supervisor.load("one", ["one:0", "one:1"])
        nursery = trio.lowlevel.current_task().child_nurseries[-1]
        assert sorted(task.name for task in nursery.child_tasks) == ["device one:0", "device one:1"]


async def test_unloading_the_last_driver_is_shutdown():
    async with supervised() as supervisor:
        supervisor.load("two", ["two:0"])
        async with attached(supervisor, "two", "two:0") as remote:
            await remote.request("submit")
            await supervisor.unload("one")
            assert [device.name for device in supervisor.statistics()] == ["two:0"]
            assert not supervisor.terminated.is_set()
            assert await remote.increment(1, rings=True) == 2
        await supervisor.unload("two")
        assert supervisor.terminated.is_set()
        with pytest.raises(Stop, match="shutting down"):
            supervisor.load("one", ["one:0"])


async def test_unloading_serves_on_for_the_grace_period_and_then_kills(mock_clock):
    async with supervised(grace=30) as supervisor, trio.open_nursery() as nursery:
        async with attached(supervisor) as remote:
            await remote.request("submit")
            nursery.start_soon(supervisor.unload, "one")
            await trio.testing.wait_all_tasks_blocked()
            with pytest.raises(Stop, match="being unloaded"):
                supervisor.device("one", "one:0").attach(object())

            mock_clock.jump(29.9)
            assert await remote.increment(1, rings=True) == 2
            assert remote.verdict.cause is None
            mock_clock.jump(0.2)
            await remote.verdict.stopped.wait()
            assert remote.verdict.cause.status == 137
            assert not supervisor.terminated.is_set()
        await supervisor.terminated.wait()


async def test_cancellation_leaves_nothing_running():
    before = len(os.listdir("/proc/self/fd"))
    with trio.CancelScope() as scope:
        async with supervised() as supervisor, attached(supervisor, rings=False) as remote:
            device = supervisor.device("one", "one:0")
            await remote.request("submit")
            await until(lambda: device.statistics().state == "polling")
            scope.cancel()
            await trio.sleep_forever()
    assert (device.statistics().state, device.statistics().attachments) == ("closed", 0)
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.mark.parametrize(
    ("method", "params", "complaint"),
    [
        ("channel", {"llvm": 20, "ports": "many", "lanes": 1, "rings": True}, "ports"),
        ("channel", {"llvm": 18, "ports": 1, "lanes": 1, "rings": True}, "no channel has"),
        ("channel", {"llvm": 20, "ports": 0, "lanes": 1, "rings": True}, "1 to 4096 ports"),
        ("heap", {"address": 0, "size": 64}, "other than 0"),
        ("hello", {"version": "0.0"}, "this is 0.0"),
        ("levitate", {}, "no such method"),
    ],
)
async def test_a_bad_request_gets_an_error_and_harms_nothing(method, params, complaint):
    async with supervised() as supervisor, attached(supervisor) as remote:
        with pytest.raises(Stop, match=complaint):
            await remote.request(method, **params)
        await remote.request("submit")
        assert await remote.increment(1, rings=True) == 2
