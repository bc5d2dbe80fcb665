"""Messages on the socket between a supervisor and an executor: a length of four bytes, then MessagePack."""

from socket import socket

from msgspec import msgpack

_encode_into = msgpack.Encoder().encode_into
_BUFFER = 2**16


def frame(message: object) -> bytearray:
    framed = bytearray()
    _encode_into(message, framed, 4)
    framed[:4] = (len(framed) - 4).to_bytes(4)
    return framed


class Inbox:
    """The socket stays its caller's to close."""

    def __init__(self, source: socket) -> None:
        self._stream = open(source.fileno(), "rb", _BUFFER, closefd=False)  # noqa: SIM115

    def next(self) -> bytes:
        """Raises `EOFError` once the other end has closed."""
        return self._read(int.from_bytes(self._read(4)))

    def arrived(self) -> list[bytes]:
        """The next message, and any more that have come whole."""
        ahead = self._stream.peek()  # type: ignore[attr-defined]
        messages = [self.next()]
        at = 4 + len(messages[0])
        while (at := at + 4 + int.from_bytes(ahead[at : at + 4])) <= len(ahead):
            messages.append(self.next())
        return messages

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise EOFError
        return data
