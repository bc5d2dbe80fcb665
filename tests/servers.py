"""Real PostgreSQL and Redis servers, each on a free loopback port in a temporary folder.

    with postgres(max_connections=300) as server:
        app = App(server.url)
        server.stop()
        server.start()  # the same port and data

Keywords are server settings; the rest, durability included, stay as the server ships them.
`python tests/servers.py` prints the Debian packages of the servers that are missing, and with the argument
`chromium`, that of the browser too.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
PATIENCE_SECONDS = 60


class ServerError(RuntimeError):
    """A server is not installed, or would not start or stop."""


class Server(ABC):
    """A server process that can be stopped, and started again on the same port and data."""

    name: str

    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        self.folder = folder
        self.settings = settings
        self.port = _free_port()
        self.log = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._process_options: dict[str, Any] = {"cwd": folder, "stdin": subprocess.DEVNULL}

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    @abstractmethod
    def _ask_to_exit(self, process: subprocess.Popen[bytes], keep_data: bool) -> None: ...

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        """Start the server, unless it is running, and return once it answers."""
        if self._process and self._process.poll() is None:
            return
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(self._command(), stdout=log, stderr=log, **self._process_options)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._answers():
            with suppress(subprocess.TimeoutExpired):
                raise self._failure(f"exited with status {self._process.wait(0.01)} while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"did not answer within {PATIENCE_SECONDS} seconds")

    def stop(self, *, keep_data: bool = True) -> None:
        """Drop the server's clients, and return once it has exited."""
        process, self._process = self._process, None
        if process is None or process.poll() is not None:
            return
        self._ask_to_exit(process, keep_data)
        try:
            process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise self._failure(f"did not stop within {PATIENCE_SECONDS} seconds") from None

    def _failure(self, what: str) -> ServerError:
        return ServerError(f"{self.name} {what}. Its log:\n{self.log.read_text(errors='replace')[-4000:]}")


class Postgres(Server):
    name = "PostgreSQL"

    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        super().__init__(folder, settings)
        self._programs = _postgres_programs()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            owner = pwd.getpwnam("nobody")
            os.chown(folder, owner.pw_uid, owner.pw_gid)
            self._process_options |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        with self.log.open("wb") as log:
            command = [str(self._programs / "initdb"), *options, "data"]
            if subprocess.call(command, stdout=log, stderr=log, **self._process_options):
                raise self._failure(f"could not make a database in {folder}")

    @property
    def url(self) -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/postgres"

    def sql(self, statement: str, *, url: str | None = None) -> str:
        """Run one statement outside any transaction, and return what it printed."""
        command = [str(self._programs / "psql"), "-XqAt", "-d", url or self.url, "-c", statement]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise ServerError(f"PostgreSQL refused {statement!r}: {done.stderr.strip()}")
        return done.stdout.strip()

    def _command(self) -> list[str]:
        place = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in (self.settings | place).items()]
        return [str(self._programs / "postgres"), "-D", "data", *options]

    def _answers(self) -> bool:
        return subprocess.call([self._programs / "pg_isready", "--quiet", "-d", self.url]) == 0

    def _ask_to_exit(self, process: subprocess.Popen[bytes], keep_data: bool) -> None:
        # "Fast" and "immediate" shutdown. SIGTERM would wait for every client to leave.
        process.send_signal(signal.SIGINT if keep_data else signal.SIGQUIT)


class Redis(Server):
    name = "Redis"

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def ask(self, command: str) -> str:
        """Send one inline command, and return the first line of the reply."""
        with socket.create_connection((HOST, self.port), timeout=PATIENCE_SECONDS) as connection:
            connection.sendall(f"{command}\r\n".encode())
            with connection.makefile("rb") as replies:
                return replies.readline().decode().strip()

    def _command(self) -> list[str]:
        command = [_redis_program()]
        for name, value in (self.settings | {"bind": HOST, "port": self.port, "dir": self.folder}).items():
            word = ("yes" if value else "no") if isinstance(value, bool) else str(value)
            command += [f"--{name.replace('_', '-')}", word]
        return command

    def _answers(self) -> bool:
        try:
            return self.ask("PING").startswith(("+PONG", "-NOAUTH"))  # not -LOADING
        except OSError:
            return False

    def _ask_to_exit(self, process: subprocess.Popen[bytes], keep_data: bool) -> None:
        # Unlike a signal, SHUTDOWN SAVE writes the data even where snapshots are turned off.
        with suppress(OSError):
            if not self.ask("SHUTDOWN SAVE" if keep_data else "SHUTDOWN NOSAVE"):
                return
        process.terminate()


def postgres(**settings: object) -> AbstractContextManager[Postgres]:
    """Run PostgreSQL for the length of a `with` block, with settings such as `fsync="off"`."""
    return _running(Postgres, settings)


def redis(**settings: object) -> AbstractContextManager[Redis]:
    """Run Redis or Valkey for the length of a `with` block, with settings such as `appendonly="yes"`."""
    return _running(Redis, settings)


@contextmanager
def _running(kind: type[Server], settings: dict[str, object]) -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix=f"fairlane-{kind.name.lower()}-") as folder:
        server = kind(Path(folder), settings)
        try:
            _start_on_any_port(server)
            yield server
        finally:
            server.stop(keep_data=False)


def _start_on_any_port(server: Server) -> None:
    """Another process may take a free port before the server binds it."""
    for _ in range(3):
        server.port = _free_port()
        try:
            return server.start()
        except ServerError as error:
            if "already in use" not in str(error):
                raise
    return server.start()


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return int(listener.getsockname()[1])


def _postgres_programs() -> Path:
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    installed = [path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not installed:
        raise ServerError(
            "PostgreSQL is not installed: no initdb on PATH or in /usr/lib/postgresql/*/bin. "
            "Install it with `apt-get install postgresql`, or put its programs on PATH."
        )
    return max(installed, key=lambda programs: float(programs.parent.name))


def _redis_program() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise ServerError(
            "Redis is not installed: no redis-server or valkey-server on PATH. "
            "Install it with `apt-get install redis-server`, or put one of them on PATH."
        )
    return program


def chromium_program() -> str:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise ServerError(
            "Chromium is not installed: no chromium on PATH. Install it with `apt-get install chromium`."
        )
    return program


if __name__ == "__main__":
    finders = {"postgresql": _postgres_programs, "redis-server": _redis_program, "chromium": chromium_program}
    for package in ["postgresql", "redis-server", *sys.argv[1:]]:
        try:
            finders[package]()
        except ServerError:
            print(package)
