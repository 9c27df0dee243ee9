"""The pump alone, on one thread, with handlers of the test's own."""

import mmap
import os
import select
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpcd.wire.layout import LAYOUTS
from rpcd.wire.pump import ProtocolError, Pump
from tests.support.client import Client, packets, words
from tests.support.memory import Memory


class Bench:
    def __init__(self, handler, ports=4, lanes=32, max_string=1 << 20):
        offsets = LAYOUTS[20].offsets(ports, lanes)
        self.errors = []
        self.doorbell = os.eventfd(0, os.EFD_NONBLOCK)
        self.memory = mmap.mmap(-1, offsets.size)
        self.pump = Pump(self.doorbell)
        self.channel = self.pump.join(
            self.memory,
            offsets,
            ports=ports,
            lanes=lanes,
            opcode_mask=0xFFFFFFFF,
            max_string=max_string,
            handlers={},
            fallback=handler,
            on_error=self.errors.append,
        )
        self.device = Memory(self.memory, ports, lanes, self.settle)
        self.client = Client(self.device)

    def settle(self):
        while self.pump.run(1, 0):
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.pump.leave(self.channel)
        self.memory.close()
        os.close(self.doorbell)


async def echo(port):
    await port.send_strings(await port.recv_strings())


async def increment(port):
    await port.send([word + 1 for word in await port.recv()])


sizes = st.sampled_from([0, 1, 55, 56, 57, 119, 120, 121, 1024, 1025, 2500]) | st.integers(0, 300)


@given(st.data(), st.sampled_from([1, 32, 64]), st.randoms(use_true_random=True))
def test_strings_of_any_size_make_the_round_trip_under_any_mask(data, lanes, random):
    lengths = data.draw(st.dictionaries(st.integers(0, lanes - 1), sizes, min_size=1))
    strings = {lane: random.randbytes(size) for lane, size in lengths.items()}
    with Bench(echo, lanes=lanes) as bench:
        junk = bytearray(random.randbytes(64 * lanes))
        bench.device.put(2, junk)
        assert bench.client.open(1, strings, port=2).send_strings(strings).recv_strings() == strings
        after = bench.device.get(2)
        for idle in set(range(lanes)) - set(strings):
            assert after[64 * idle : 64 * idle + 64] == junk[64 * idle : 64 * idle + 64]
        assert bench.errors == []


@given(st.randoms(use_true_random=True))
def test_calls_interleave_in_any_order(random):
    received = {}

    async def keep(port):
        (received[port.index],) = await port.recv_strings()

    texts = {port: random.randbytes(random.randrange(400)) for port in random.sample(range(999), 9)}
    with Bench(keep, ports=999, lanes=1) as bench:
        calls = {port: bench.client.open(1, port=port) for port in texts}
        unsent = {port: packets({0: text}) for port, text in texts.items()}
        turns = [port for port in texts for _ in unsent[port]]
        random.shuffle(turns)
        for port in turns:
            calls[port].send(unsent[port].pop(0))
        bench.settle()
        assert received == texts


def test_the_next_call_may_begin_before_the_handler_has_returned():
    parked = []

    async def linger(port):
        await increment(port)
        parked.append(port)
        await port.park()

    with Bench(linger) as bench:
        assert bench.client.call(1, 10) == 11
        second = bench.client.open(2).send({0: words(20)})
        bench.settle()
        parked[0].unpark(None)
        due = bench.pump.scan()
        bench.settle()
        assert bench.pump.turns == due  # A drain that waited for that long has missed nothing.
        assert second.recv_words() == {0: 21}
        assert [port.opcode for port in parked] == [1, 2]


def test_a_parked_call_costs_nothing_and_its_waking_rings():
    parked = []

    async def ask(port):
        await port.recv()
        parked.append(port)
        await port.send(await port.park())

    with Bench(ask) as bench:
        call = bench.client.open(1).send({})
        bench.settle()
        assert bench.pump.doze()
        assert select.select([bench.doorbell], [], [], 0)[0] == []
        parked[0].unpark(42)
        assert os.eventfd_read(bench.doorbell) == 1
        assert not bench.pump.doze()
        assert call.recv_words() == {0: 42}


def test_a_packet_sent_just_before_the_doze_is_noticed():
    with Bench(increment, ports=4096) as bench:
        bench.client.open(1, port=4095).send({})
        assert not bench.pump.doze()


def test_a_run_returns_in_time_however_many_calls_are_ready():
    with Bench(increment, ports=500, lanes=1) as bench:
        for port in range(500):
            bench.client.open(1, port=port).send({})
        due = bench.pump.scan()
        assert bench.pump.run(0, 0)
        assert 0 < bench.pump.turns < due
        while bench.pump.turns < due:
            bench.pump.run(0, 0)
        assert all(map(bench.device.ours, range(500)))


def test_defer_lets_earlier_calls_go_first():
    order = []

    async def handler(port):
        await port.recv()
        if port.index == 0:
            bench.client.open(1, port=3).send({})
            await port.defer()
        order.append(port.index)

    with Bench(handler) as bench:
        bench.client.call(1)
    assert order == [3, 0]


def test_leaving_closes_open_calls_and_drops_late_replies():
    events = []

    async def wait(port):
        events.append(port)
        try:
            await port.park()
        finally:
            events.append("closed")

    with Bench(wait) as bench:
        bench.client.open(1).send({})
        bench.settle()
        with pytest.raises(BufferError):
            bench.memory.close()
    port, closed = events
    port.unpark("late")
    assert closed == "closed"
    assert not bench.pump.run(1, 0)
    with pytest.raises(RuntimeError, match="the call has ended"):
        port.recv()


def test_a_mask_rewritten_in_mid_call_changes_nothing():
    with Bench(echo) as bench:
        first, second = packets({3: b"x" * 100})
        call = bench.client.open(1, [3]).send(first)
        bench.settle()
        bench.device.open(0, 2**64 - 1, 99)
        assert call.send(second).recv_strings() == {3: b"x" * 100}


def test_a_flip_out_of_turn_is_a_violation():
    async def wait(port):
        await port.park()

    with Bench(wait) as bench:
        bench.client.open(1).send({})
        bench.settle()
        bench.device.flip(0)
        bench.settle()
        (error,) = bench.errors
        assert isinstance(error, ProtocolError)
        assert "out of turn" in str(error)


@pytest.mark.parametrize(("size", "refused"), [(100, False), (101, True), (2**64 - 1, True)])
def test_the_limit_on_a_string_is_exact(size, refused):
    with Bench(echo, max_string=100) as bench:
        bench.client.open(7, port=1).send({0: words(size)})
        bench.settle()
        expected = f"port 1, opcode 0x7: a string of {size} bytes is over the limit of 100"
        assert list(map(str, bench.errors)) == [expected] * refused
        assert bench.channel.unfinished() == [(1, 7)] * (not refused)


class Foreign:
    def __await__(self):
        yield "something that only an event loop would understand"


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda port: port.send([1, 2]), ValueError),
        (lambda port: port.send(["1"]), TypeError),
        (lambda port: port.send(*range(9)), ValueError),
        (lambda port: port.send_strings(["text"]), TypeError),
        (lambda port: port.send_strings(b"x"), TypeError),
        (lambda port: [port.recv(), port.recv()], RuntimeError),
        (lambda port: port, RuntimeError),
        (lambda port: Foreign(), RuntimeError),
    ],
)
def test_a_handlers_mistake_breaks_only_its_own_port(mistake, error):
    async def handler(port):
        await (mistake if port.index == 0 else increment)(port)

    with Bench(handler) as bench:
        bench.client.open(1).send({})
        assert bench.client.call(1, 5, port=1) == 6
        assert [type(raised) for raised in bench.errors] == [error]


def test_calls_leave_no_objects_behind():
    with Bench(echo, lanes=1) as bench:

        def blocks_after_many_calls():
            for _ in range(2000):
                bench.client.open(1).send_strings({0: b"x" * 100}).recv_strings()
            return sys.getallocatedblocks()

        before = blocks_after_many_calls()
        assert blocks_after_many_calls() - before < 500
