"""Messages between a supervisor and an executor."""

import socket
import threading

import pytest
from msgspec import msgpack

from fairlane.worker.wire import Inbox, frame


@pytest.fixture
def ends():
    sender, receiver = socket.socketpair()
    with sender, receiver:
        yield sender, Inbox(receiver)


@pytest.mark.parametrize("cut", range(1, len(frame("third"))))
def test_whole_messages_are_given_without_waiting_for_one_that_is_cut(ends, cut):
    sender, inbox = ends
    sender.sendall(frame("first") + frame("second") + frame("third")[:cut])
    assert list(map(msgpack.decode, inbox.arrived())) == ["first", "second"]
    sender.sendall(frame("third")[cut:])
    assert list(map(msgpack.decode, inbox.arrived())) == ["third"]


def test_a_message_may_be_longer_than_the_buffers(ends):
    sender, inbox = ends
    long = bytes(range(256)) * 20_000
    threading.Thread(target=sender.sendall, args=[frame(long) + frame("after")]).start()
    assert [msgpack.decode(inbox.next()) for _ in range(2)] == [long, "after"]


@pytest.mark.parametrize("sent", [0, 2, 6])
def test_a_sender_that_dies_within_a_message_is_an_end_of_file(ends, sent):
    sender, inbox = ends
    sender.sendall(frame("unfinished")[:sent])
    sender.close()
    with pytest.raises(EOFError):
        inbox.arrived()
