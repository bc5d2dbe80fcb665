"""Connections to the one Redis server that holds a namespace: alone, in a cluster, or under Sentinel."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import hiredis
from redis import Connection, ConnectionPool, Redis, RedisError, SSLConnection
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from fairlane.errors import InvalidOption
from fairlane.store.pool import Pool
from fairlane.store.redis.primaries import Address, ClusterPrimary, SentinelPrimary
from fairlane.store.url import StoreUrl

_OPTIONS = {"db", "username", "password", "client_name", "sentinel_username", "sentinel_password"}
_TLS_OPTIONS = {name for name in signature(SSLConnection).parameters if name.startswith("ssl_")}
_TLS_FILES = {"ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile"}
_CONFIRM_EVERY = 1.0


class Client:
    """Commands go straight to redis-py's connections, as its client spends long on each argument.

    Each new connection asks where the primary is, and any error closes the pool's connections. So no
    redirection is followed, and none may be: an ASK leads to a node that has only some of the keys.
    """

    def __init__(self, url: StoreUrl, key: str) -> None:
        """`key` is any in the namespace's slot."""
        layout = url.scheme.partition("+")[2]
        addresses, service, settings = _parse(url)
        self.database = settings.get("db", 0)
        login = {name: settings.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        # The store repeats calls itself, within its deadline.
        settings |= {"retry": Retry(NoBackoff(), 0), "protocol": 2}
        self._settings = settings | _patience(url.timeout)
        # One silent node must leave time to ask the others.
        asking = settings | _patience(url.timeout / 4)
        self._find_primary = (
            ClusterPrimary(addresses, lambda node: _library(node, asking), key).find
            if layout == "cluster"
            else SentinelPrimary(
                addresses, lambda node: _library(node, asking | login | {"db": 0}), service
            ).find
            if layout == "sentinel"
            else lambda: addresses[0]
        )
        self._confirm_at = 0.0 if layout == "sentinel" else math.inf
        self._primary: Address | None = None
        self._pool: Pool[Any] = Pool(self._connect, lambda connection: connection.disconnect(), url.timeout)

    def call(self, *command: Any) -> Any:
        return self.call_each(command)[0]

    def call_each(self, *commands: tuple[Any, ...]) -> list[Any]:
        """In one round trip."""

        def exchange(connection: Any) -> list[Any]:
            if (connection.host, connection.port) != self._primary:
                raise ConnectionError("the primary has changed")
            connection.send_packed_command(list(map(hiredis.pack_command, commands)), check_health=False)
            return [connection.read_response() for _ in commands]

        if time.monotonic() >= self._confirm_at:
            self._confirm()
        return self._pool.run(exchange)

    def library(self) -> Any:
        """A redis-py client of the primary, for what is rarely done. Close it."""
        return _library(self._locate(), self._settings)

    def close(self) -> None:
        self._pool.close()

    def _locate(self) -> Address:
        self._primary = primary = self._find_primary()
        return primary

    def _connect(self) -> Any:
        host, port = self._locate()
        settings: dict[str, Any] = self._settings | {"host": host, "port": port}
        return settings.pop("connection_class")(**settings)

    def _confirm(self) -> None:
        """A primary that Sentinel has replaced takes writes for many seconds more, and then drops them."""
        began, self._confirm_at = time.monotonic(), math.inf
        try:
            with suppress(RedisError):  # the primary may well outlive its Sentinels
                self._locate()
        finally:
            self._confirm_at = began + max(_CONFIRM_EVERY, 10 * (time.monotonic() - began))


def _library(address: Address, settings: dict[str, Any]) -> Redis:
    return Redis.from_pool(ConnectionPool(host=address[0], port=address[1], **settings))


def _patience(seconds: float) -> dict[str, float]:
    return {"socket_timeout": seconds, "socket_connect_timeout": seconds}


def _parse(url: StoreUrl) -> tuple[list[Address], str, dict[str, Any]]:
    """The URL's addresses, its Sentinel service, and the settings of a connection."""
    server, _, layout = url.scheme.partition("+")
    tls = server in ("rediss", "valkeys")
    if unknown := [name for name in url.options if name not in _OPTIONS | (_TLS_OPTIONS if tls else set())]:
        raise InvalidOption(f'{url} is not a valid Redis URL: there is no option "{unknown[0]}".')
    for name in _TLS_FILES & url.options.keys():
        if not Path(url.options[name]).exists():
            raise InvalidOption(f'The {name} of {url} is "{url.options[name]}", which does not exist.')
    credentials, at, address = url.location.rpartition("@")
    hosts, _, path = address.partition("/")
    service, _, database = path.partition("/") if layout == "sentinel" else ("", "", path)
    if database.strip("/") and not database.strip("/").isdecimal():
        raise InvalidOption(
            f'{url} is not a valid Redis URL: the database must be a number, not "{database}".'
        )
    if layout == "sentinel" and not service:
        raise InvalidOption(f"{url} names no service. Use redis+sentinel://host:26379,host:26379/service/0.")

    def parse(host: str) -> dict[str, Any]:
        one = replace(url, location=f"{credentials}{at}{host}/{database}")
        try:
            return dict(parse_url(one.with_scheme("rediss" if tls else "redis")))
        except ValueError:
            # The library's message can quote the password.
            raise InvalidOption(
                f"{url} is not a valid Redis URL. Check its port, and percent-encode its special characters."
            ) from None

    nodes = [parse(host) for host in (hosts.split(",") if layout else [hosts])]
    addresses = [
        (node.pop("host", "localhost"), node.pop("port", 26379 if service else 6379)) for node in nodes
    ]
    if layout == "cluster" and nodes[0].get("db"):
        raise InvalidOption(f"{url} names a database, and a Redis Cluster has only database 0.")
    return addresses, service, nodes[0] | {"connection_class": SSLConnection if tls else Connection}
