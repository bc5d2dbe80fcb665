"""The embedded store: one SQLite file in WAL mode."""

from fairlane.store.sqlite.backend import open_backend

__all__ = ["open_backend"]
