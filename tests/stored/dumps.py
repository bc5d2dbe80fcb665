"""Saves and restores the specimen stores. Run as a module, it makes those of the present format anew."""

import gzip
import json
import logging
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import redis

from fairlane.store.contract import FORMAT
from tests import servers
from tests.stored import specimen

FOLDER = Path(__file__).parent
_PREFIX = f"fairlane:{{{specimen.NAMESPACE}}}:"


def restore(number, kind, url, namespace):
    """Load the store of this format into an empty namespace. Returns its jobs' ids."""
    saved = json.loads(gzip.decompress(_path(number, kind).read_bytes()))
    {"sqlite": _load_sqlite, "postgres": _load_postgres, "redis": _load_redis}[kind](
        saved["data"], url, namespace
    )
    return saved["jobs"]


def _path(number, kind):
    return FOLDER / f"format-{number}" / f"{kind}.json.gz"


def _save(kind, url, dump):
    app, tasks = specimen.make_app(url)
    with closing(app):
        jobs = specimen.fill(app, tasks)
    path = _path(FORMAT, kind)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(json.dumps({"jobs": jobs, "data": dump(url)}, indent=1).encode(), mtime=0))
    print(f"{path}: {path.stat().st_size:,} bytes")


def _dump_sqlite(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        return list(connection.iterdump())


def _load_sqlite(lines, url, namespace):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.executescript(
            "\n".join(lines).replace(f"fairlane/{specimen.NAMESPACE}/", f"fairlane/{namespace}/")
        )


def _postgres(program, *arguments, **options):
    command = [servers._postgres_programs() / program, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def _dump_postgres(url):
    lines = _postgres("pg_dump", "--no-owner", f"--schema=fairlane_{specimen.NAMESPACE}", url).splitlines()
    # These lines differ with the version of pg_dump, and older servers refuse some.
    return [
        line
        for line in lines
        if not line.startswith(("\\restrict", "\\unrestrict", "SET transaction_timeout"))
    ]


def _load_postgres(lines, url, namespace):
    script = "\n".join(lines).replace(f"fairlane_{specimen.NAMESPACE}", f"fairlane_{namespace}")
    _postgres("psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", "-", "-d", url, input=script)


def _dump_redis(url):
    """As commands, since what DUMP gives depends on the server's version."""
    commands = []
    with redis.Redis.from_url(url) as client:
        for key in sorted(client.scan_iter()):
            match client.type(key):
                case b"string":
                    command, values = "SET", [client.get(key)]
                case b"hash":
                    command, values = "HSET", [each for pair in client.hgetall(key).items() for each in pair]
                case b"zset":
                    scored = client.zrange(key, 0, -1, withscores=True)
                    command, values = "ZADD", [x for name, score in scored for x in (b"%d" % score, name)]
                case other:
                    raise TypeError(f"{key} is a {other}, which this cannot save yet.")
            commands.append(
                [command, key.decode("latin-1").removeprefix(_PREFIX), *(v.decode("latin-1") for v in values)]
            )
    return commands


def _load_redis(commands, url, namespace):
    with redis.Redis.from_url(url) as client:
        for command, key, *values in commands:
            words = f"fairlane:{{{namespace}}}:{key}", *values
            client.execute_command(command, *(word.encode("latin-1") for word in words))


if __name__ == "__main__":
    logging.disable()  # some of the jobs are meant to fail
    with tempfile.TemporaryDirectory() as folder, servers.postgres() as postgres, servers.redis() as server:
        _save("sqlite", f"sqlite:///{folder}/jobs.db", _dump_sqlite)
        _save("postgres", postgres.url, _dump_postgres)
        _save("redis", server.url, _dump_redis)
