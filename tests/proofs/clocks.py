"""Moves a real store's clock, by adding to it where the store reads it. No other code of the store changes.

An offset in the client alone would not do, as PostgreSQL and Redis decide by themselves what is due.
"""

import hashlib
import time
from functools import cache

from fairlane.store.redis import backend as redis_backend

_TIME = b"redis.call('TIME')"
_TIME_AHEAD = b"""(function(time)
    return { tostring(time[1] + (redis.call('GET', prefix .. 'ahead') or 0)), time[2] }
end)(redis.call('TIME'))"""
_script = redis_backend._script


@cache
def _script_ahead(name, flags):
    source = _script(name, flags)[0].replace(_TIME, _TIME_AHEAD)
    return source, hashlib.sha1(source).hexdigest()


def let_redis_run_ahead(patch):
    patch(redis_backend, "_script", _script_ahead)


def set_ahead(kind, store, seconds):
    backend = store.backend
    if kind == "sqlite":
        backend.now = lambda: time.time_ns() // 1000 + seconds * 10**6
    elif kind == "postgres":
        now = f"SELECT ((extract(epoch FROM clock_timestamp()) + {seconds}) * 1000000)::bigint"
        function = f'FUNCTION "{backend.schema}".now() RETURNS bigint LANGUAGE sql'
        backend.server.call(f"CREATE OR REPLACE {function} AS '{now}'".encode(), [])
    else:
        backend._client.call("SET", f"{backend._prefix}ahead", seconds)
    assert abs(store.clock.sync() / 10**6 - time.time() - seconds) < 60
