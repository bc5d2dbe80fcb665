"""The Redis and Valkey store: a few large keys for each namespace, and one script for each primitive."""

from fairlane.store.redis.backend import open_backend

__all__ = ["open_backend"]
