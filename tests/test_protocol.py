"""A device that keeps to the protocol in unusual ways, and one that breaks it."""

import struct
import subprocess

import pytest

from tests.support import client as wire
from tests.support.client import packets, words
from tests.support.command import message, read_line


@pytest.mark.parametrize("lanes", [[5], range(0, 64, 2), range(1, 64, 2), [63]], ids=str)
def test_only_active_lanes_are_read_or_written(puppet, lanes):
    client = puppet(lanes=64)
    client.device.put(0, b"\xff" * 4096)  # As a length, far over the limit.
    texts = {lane: b"lane %d %s\n" % (lane, b"." * 3 * lane) for lane in lanes}
    call = client.open(wire.WRITE_TO_STDOUT, lanes).send_strings(texts)
    assert call.recv_words() == {lane: len(text) for lane, text in texts.items()}
    packet = client.device.get(0)
    for idle in set(range(64)) - set(lanes):
        assert packet[64 * idle : 64 * idle + 64] == b"\xff" * 64
    assert client.device.finish().stdout == b"".join(texts.values())


@pytest.mark.parametrize("llvm", [19, 22, 23])
def test_the_old_numbers_of_the_test_opcodes(puppet, llvm):
    client = puppet(llvm=llvm)
    client.open(0x8000).send({})
    assert client.call(0x8001, 41) == 42
    call = client.open(0x8002).send({0: words(0)})
    counter = 0
    for sender in "CSCSCCSSS":
        if sender == "C":
            counter += 1
            call.send({0: words(counter)})
        else:
            counter = call.recv_words()[0]
    assert counter == 9
    assert client.open(0x8003).send_strings({0: b"z" * 200}).recv_strings() == {0: b"z" * 200}
    assert client.device.finish().returncode == 0


def test_offloads_host_call(puppet):
    client = puppet()
    call = client.open(0x6F000000).send_strings({0: words(40, 2)})
    assert call.send({0: words(client.device.host_function())}).recv_words() == {0: 42}


def test_a_host_call_to_a_bad_address_ends_the_runner_and_not_the_server(puppet):
    client = puppet()
    client.write(b"before\n")
    client.open(wire.HOST_CALL).send_strings({0: b""}).send({0: words(8)})
    result = client.device.result()
    assert (result.returncode, result.stdout) == (139, b"before\n")


@pytest.mark.parametrize(
    ("llvm", "opcode", "shown"),
    [(23, 0x7A000001, "0x7a000001"), (22, 0x6300001E, "0x6300001e"), (19, 29, "0x0000001d")],
)
def test_an_unknown_opcode_ends_the_job(puppet, llvm, opcode, shown):
    client = puppet(llvm=llvm)
    client.write(b"before\n")
    client.open(opcode).send({})
    result = client.device.result()
    assert (result.returncode, result.stdout) == (125, b"before\n")
    assert shown in message(result)


@pytest.mark.parametrize(
    ("violate", "words_of_message"),
    [
        (lambda c: c.open(wire.NOOP, [], 3).send({}), ["port 3", "0x0 is not a lane mask"]),
        (lambda c: c.open(wire.NOOP, [32], 3).send({}), ["port 3", "0x100000000", "--lanes"]),
        (lambda c: c.device.set_flag(3, 2), ["port 3", "not 0 or 1"]),
        (
            lambda c: c.open(wire.WRITE_TO_STDOUT, port=3).send({0: words(2**30 + 1)}),
            ["port 3", "0x63000002", "1073741825"],
        ),
        (
            lambda c: c.open(wire.PRINTF).send_strings({0: b"%d\0"}).send_strings({0: b"x"}),
            ["printf's arguments"],
        ),
        (lambda c: c.open(wire.FREE).send({0: words(0x1230)}), ["freed 0x1230"]),
    ],
)
def test_a_violation_ends_the_job_after_earlier_output(puppet, violate, words_of_message):
    client = puppet()
    client.write(b"before\n")
    violate(client)
    result = client.device.result()
    assert (result.returncode, result.stdout) == (139, b"before\n")
    for word in words_of_message:
        assert word in message(result)


def test_stale_and_invented_handles_get_cs_error_results(puppet):
    client = puppet()
    stale = client.fopen(b"file", b"w")
    assert client.call(wire.CLOSE, stale) == 0
    assert client.fopen(b"other", b"w") not in (0, stale)
    for handle in stale, 0x7FFF_DEAD_BEE0:
        assert client.fwrite(handle, b"lost") == 0
        assert client.call(wire.FSEEK, handle, 0, 0) == -1
        assert client.call(wire.FFLUSH, handle) == -1
        assert client.call(wire.CLOSE, handle) == -1
        assert client.open(wire.FGETS).send({0: words(9, handle)}).recv_strings() == {0: b""}
    assert client.device.finish().returncode == 0


def test_a_stalled_warp_and_a_waiting_read_hold_up_no_other_call(puppet):
    client = puppet(stdin=subprocess.PIPE)
    process = client.device.process
    first, last = packets({0: b"s" * 99 + b"\n"})
    stalled = client.open(wire.WRITE_TO_STDOUT, port=1).send(first)
    reading = client.open(wire.FGETS, port=2).send({0: words(80, 1)})
    queued = client.open(wire.FGETS, port=3).send({0: words(80, 1)})

    assert client.fopen(b"file", b"w")
    client.write(b"meanwhile\n")
    assert read_line(process.stdout) == b"meanwhile\n"

    process.stdin.write(b"one\ntwo\n")
    process.stdin.flush()
    assert (reading.recv_strings(), queued.recv_strings()) == ({0: b"one\n\0"}, {0: b"two\n\0"})
    assert stalled.send(last).recv_words() == {0: 100}
    assert client.device.finish().stdout == b"s" * 99 + b"\n"


def test_a_message_posted_before_a_crash_comes_before_the_fault(puppet):
    client = puppet(stderr=subprocess.STDOUT)
    client.open(wire.WRITE_TO_STDOUT, port=1).send(packets({0: b"x" * 1000})[0])
    client.open(wire.WRITE_TO_STDERR).send_strings({0: b"last words\n"})
    result = client.device.crash()
    assert result.returncode == 139
    assert result.stdout.decode().splitlines() == [
        "last words",
        "rpcd: the program crashed: it used a bad address (SIGSEGV); "
        "calls cut short: WRITE_TO_STDOUT on port 1",
    ]


def test_an_exit_sent_just_before_a_crash_is_the_first_cause(puppet):
    client = puppet()
    call = client.open(wire.EXIT).send({})
    call.recv()
    client.device.put(0, struct.pack("<i", 3).ljust(2048, b"\0"))
    assert client.device.flip_and_crash(0).returncode == 3


@pytest.mark.parametrize(
    ("llvm", "lanes", "options", "ports"),
    [(22, 32, [], 512), (22, 1, [], 4096), (23, 1, [], 16384), (23, 64, ["--ports", 3], 3)],
)
def test_the_last_port_is_served(puppet, llvm, lanes, options, ports):
    client = puppet(*options, llvm=llvm, lanes=lanes)
    assert client.device.port_count() == ports
    assert client.call(wire.INCREMENT, 1, port=ports - 1) == 2


def test_calls_that_nobody_waits_for_are_served_before_the_kernel_counts_as_ended(
    rpcd, plain_image
):
    result = rpcd("run", *["--kernel", "post_and_leave"] * 200, plain_image("plain"))
    assert (result.returncode, result.stdout) == (0, b"posted\n" * 100 * 200)
