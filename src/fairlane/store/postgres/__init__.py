"""The PostgreSQL store: one schema for each namespace, and one function call for each primitive."""

from fairlane.store.postgres.backend import open_backend

__all__ = ["open_backend"]
