"""Store URLs: which backend one names, and how to show it without its password."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode

from fairlane.errors import InvalidOption, MissingExtra, suggestion
from fairlane.model.time import seconds
from fairlane.store.contract import Backend

DEFAULT_TIMEOUT = 10.0
_BACKENDS = {
    "sqlite": "sqlite",
    **dict.fromkeys(["postgresql", "postgres"], "postgres"),
    **{
        f"{server}{tls}{layout}": "redis"
        for server in ("redis", "valkey")
        for tls in ("", "s")
        for layout in ("", "+cluster", "+sentinel")
    },
}
# SQLAlchemy's URLs name a driver, and people paste them.
_DRIVER = re.compile(r"\+(psycopg2?|asyncpg|aiosqlite|pysqlite)$")
_NAMESPACE = re.compile(r"[A-Za-z0-9_.:-]{1,54}")


@dataclass(frozen=True, repr=False)
class StoreUrl:
    scheme: str
    location: str
    """What stands between `://` and `?`."""
    options: dict[str, str]
    timeout: float
    """Seconds after which a silent store is reported as unavailable."""

    @staticmethod
    def parse(url: object) -> StoreUrl:
        if not isinstance(url, str):
            raise InvalidOption(f"A store URL must be text, not a {type(url).__name__}.")
        match = re.fullmatch(r"([\w+]+)://([^?\0]*)\??([^\0]*)", url.strip())
        if not match:
            raise InvalidOption(
                f'"{_redact(url)}" is not a store URL. Use sqlite:///file.db, postgresql://host/database '
                "or redis://host."
            )
        scheme = _DRIVER.sub("", match[1].lower())
        if scheme not in _BACKENDS:
            raise InvalidOption(
                f'Unknown store "{scheme}://".{suggestion(scheme, _BACKENDS)} '
                "Fairlane runs on sqlite://, postgresql://, redis:// and valkey://."
            )
        if scheme != "sqlite" and _splits_a_password(match[2], match[3]):
            raise InvalidOption('The password in the store URL holds a "?". Write it as %3F.')
        options = dict(parse_qsl(match[3].replace("+", "%2B"), keep_blank_values=True))
        timeout = options.pop("timeout", DEFAULT_TIMEOUT)
        try:
            timeout = float(timeout)
        except ValueError:
            raise InvalidOption(f'The store URL\'s timeout must be in seconds, not "{timeout}".') from None
        location = _absolute(match[2]) if scheme == "sqlite" else match[2]
        return StoreUrl(scheme, location, options, seconds("timeout", timeout, positive=True))

    def with_scheme(self, scheme: str) -> str:
        """The URL for a client library, password included."""
        query = urlencode(self.options, quote_via=quote)
        return f"{scheme}://{self.location}{'?' if query else ''}{query}"

    def __str__(self) -> str:
        return (
            f"{self.scheme}://{self.location}"
            if self.is_sqlite
            else _redact(f"{self.scheme}://{self.location}")
        )

    @property
    def is_sqlite(self) -> bool:
        return self.scheme == "sqlite"

    def backend(self, namespace: str) -> Backend:
        """The backend that the URL names, not yet connected."""
        extra = _BACKENDS[self.scheme]
        try:
            module = import_module(f"fairlane.store.{extra}")
        except ImportError as error:
            raise MissingExtra.of(f"A {self.scheme}:// store", extra, error) from error
        backend: Backend = module.open_backend(self, namespace)
        return backend


def check_namespace(namespace: object) -> str:
    if not isinstance(namespace, str) or not _NAMESPACE.fullmatch(namespace):
        raise InvalidOption(
            f'namespace must be 1 to 54 ASCII letters, digits or any of "_.:-", not {namespace!r}.'
        )
    return namespace


def _absolute(location: str) -> str:
    if not location.startswith("/") or location in ("/", "/:memory:"):
        raise InvalidOption(
            f"sqlite://{location} names no file. Use sqlite:///relative.db or sqlite:////absolute/path.db."
        )
    return f"/{Path(location[1:]).expanduser().resolve()}"


def _splits_a_password(location: str, query: str) -> bool:
    """Whether the "?" between the two stands before the URL's "@", and not before an option that has one."""
    if ":" not in location or "@" in location or "@" not in query:
        return False
    hosts = re.sub(r"\[.*?\]", "", location.partition("/")[0])
    return "@" in query.partition("=")[0] or bool(re.search(r":(?!\d+(,|$))", hosts))


def _redact(url: str) -> str:
    url = re.sub(r"(?is)(password\s*=).*", r"\1***", url)
    # A user's name may hold an "@", as in ann@corp. A port's colon has none after it.
    return re.sub(r"(?s)^((?:[\w+]*:?/+)?+[^:]*):.*@", r"\1:***@", url)
