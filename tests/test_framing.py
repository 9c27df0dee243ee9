"""Control messages over a real socket."""

import os
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpcd.control.framing import Decoder, Message, encode, send_some, to_bytes, to_text
from rpcd.control.status import Disconnected, Stop


@given(st.lists(st.tuples(st.binary(), st.binary()), min_size=1, max_size=5), st.integers(1, 99))
def test_messages_survive_being_cut_anywhere(contents, step):
    sent = [Message("m", {"path": to_text(path)}, data, [], 7) for path, data in contents]
    stream = b"".join(encode(message) + message.data for message in sent)
    a, b = socket.socketpair()
    with a, b:
        decoder, received = Decoder(), []
        for at in range(0, len(stream), step):
            a.sendall(stream[at : at + step])
            received += decoder.receive(b)
    assert received == sent
    assert [to_bytes(message.body["path"]) for message in received] == [p for p, _ in contents]


def test_a_descriptor_goes_to_the_message_that_claims_it():
    a, b = socket.socketpair()
    with a, b:
        a.sendall(encode(Message(None, Stop(125, "no"), id=1)))
        send_some(a, encode(Message("with", fds=[a.fileno()])), [a.fileno()])
        first, second = Decoder().receive(b)
        assert (first.body.status, first.body.message, first.fds) == (125, "no", [])
        assert os.path.sameopenfile(second.fds[0], a.fileno())
        assert not os.get_inheritable(second.fds[0])
        os.close(second.fds[0])


@pytest.mark.parametrize(
    "line",
    [
        b"words",
        b"[]",
        b"{}",
        b"\xff",
        b"[" * 100_000,
        b'{"method": 1}',
        b'{"method": "m", "bytes": -1}',
        b'{"method": "m", "fds": 1}',
        b'{"error": "text", "id": 1}',
    ],
    ids=range(9),
)
def test_anything_else_ends_the_connection(line):
    a, b = socket.socketpair()
    with a, b:
        a.sendall(line + b"\n")
        with pytest.raises(Disconnected, match="malformed"):
            list(Decoder().receive(b))
