"""The servers that `scripts/deployments.sh` installs, each on a free loopback port in a temporary folder."""

import os
import pwd
import shutil
import socket
import stat
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from tests import servers
from tests.servers import HOST, ServerError

_CONDA = Path(__file__).resolve().parents[2] / ".servers"


def program(name, path=f"{os.environ['PATH']}:/usr/sbin"):
    if found := shutil.which(name, path=path):
        return found
    raise ServerError(f"{name} is not installed. Run scripts/deployments.sh.")


@contextmanager
def postgres_18(**settings):
    program("postgres", _CONDA / "bin")
    with ExitStack() as stack:
        home = _CONDA
        if os.geteuid() == 0 and not all(folder.stat().st_mode & stat.S_IXOTH for folder in home.parents):
            # It will run as "nobody", who cannot reach this checkout, and its programs cannot be moved.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fairlane-programs-"))
            Path(folder).chmod(0o755)
            subprocess.run([_CONDA.parent / "scripts/deployments.sh", folder], check=True)
            home = Path(folder, _CONDA.name)
        with patch.dict(os.environ, PATH=str(home / "bin")):
            server = stack.enter_context(servers.postgres(**settings))
        yield server


class Valkey(servers.Redis):
    name = "Valkey"

    def _command(self):
        return [program("valkey-server", _CONDA / "bin"), *super()._command()[1:]]


class Sentinel(servers.Redis):
    """Its one setting is `lines`, of its file."""

    name = "Sentinel"

    def _command(self):
        file = self.folder / "sentinel.conf"
        file.write_text("\n".join([f"bind {HOST}", f"port {self.port}", *self.settings["lines"], ""]))
        return [servers._redis_program(), str(file), "--sentinel"]


class PgBouncer(servers.Server):
    """As it ships, but for `pool_mode`, and `target`: the port of PostgreSQL."""

    name = "PgBouncer"

    @property
    def url(self):
        return f"postgresql://postgres@{HOST}:{self.port}/postgres"

    def _command(self):
        (self.folder / "users").write_text('"postgres" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={self.settings['target']}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = {self.settings['pool_mode']}\n"
        )
        if os.geteuid() == 0:  # it refuses to run as root
            owner = pwd.getpwnam("nobody")
            shutil.chown(self.folder, owner.pw_uid)
            self._process_options |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        return [program("pgbouncer"), "pgbouncer.ini"]

    def _answers(self):
        with socket.socket() as connection:
            return connection.connect_ex((HOST, self.port)) == 0

    def _ask_to_exit(self, process, keep_data):
        process.kill()


def running(kind, **settings):
    return servers._running(kind, settings)


def free_port():
    return servers._free_port()


def certificate(folder):
    """The files of a self-signed certificate for the loopback address, and of its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    options = f"-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={HOST}"
    command = [program("openssl"), "req", *options.split(), "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run([*command, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


def redis_tls(cert, key):
    """Settings for a port that speaks TLS beside the plain one, and asks for clients' certificates."""
    return {"tls_port": free_port(), "tls_cert_file": cert, "tls_key_file": key, "tls_ca_cert_file": cert}
