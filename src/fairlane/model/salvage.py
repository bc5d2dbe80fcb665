"""Reads records that may be corrupt, so that one of them never stops a process."""

import logging
from collections.abc import Callable
from functools import lru_cache

from msgspec import DecodeError

from fairlane.model.stored import Record

UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)


def salvage[T](decode: Callable[[bytes], T], record: Record | None, consequence: str) -> T | None:
    """None if there is no record, or if it is corrupt, which is logged with its consequence."""
    try:
        return decode(record.value) if record else None
    except UNREADABLE:
        assert record
        _log_once(record.key, record.version, consequence)
        return None


@lru_cache(maxsize=1024)
def _log_once(key: str, version: int, consequence: str) -> None:
    logging.getLogger("fairlane").error("The record %r is corrupt, so %s.", key, consequence)
