"""Hints between processes that share a SQLite file, as UDP datagrams on the loopback interface.

SQLite cannot wake another process, and polling it is either slow or costly. So a listener writes its
port into the file, with a token that marks the datagrams that are meant for it.
"""

import os
import socket
import time
from collections.abc import Mapping, Sequence

from fairlane.store.sqlite.database import Database

_HOST = "127.0.0.1"
_LISTED_FOR = 60


def publish(database: Database, sql: Mapping[str, str], topic: str, message: str) -> None:
    with database.reading() as connection:
        listeners = connection.execute(sql["listeners"], (topic, time.time())).fetchall()
    if listeners:
        body = f"{topic}\n{message}".encode()
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for port, token in listeners:
                sender.sendto(token + body, (_HOST, port))


class DatagramSubscription:
    def __init__(self, database: Database, sql: Mapping[str, str], topics: Sequence[str]) -> None:
        self._database = database
        self._sql = sql
        self._topics = topics
        self._token = os.urandom(16)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self._socket.bind((_HOST, 0))
            self._enlist()
        except BaseException:
            self._socket.close()
            raise

    def receive(self, timeout: float) -> tuple[str, str] | None:
        if time.monotonic() > self._enlist_again:
            self._enlist()
        self._socket.settimeout(timeout)
        try:
            datagram = self._socket.recv(8192)
        except TimeoutError:
            return None
        if not datagram.startswith(self._token):
            return None
        topic, _, message = datagram[len(self._token) :].decode().partition("\n")
        return topic, message

    def close(self) -> None:
        # The listing is left to lapse: the file may be gone by now, and a write would make it again.
        self._socket.close()

    def _enlist(self) -> None:
        now = int(time.time())
        port = self._socket.getsockname()[1]
        with self._database.writing() as connection:
            connection.execute(self._sql["unlisten"], (self._token, now))
            rows = [(topic, port, self._token, now + _LISTED_FOR) for topic in self._topics]
            connection.executemany(self._sql["listen"], rows)
        self._enlist_again = time.monotonic() + _LISTED_FOR / 3
