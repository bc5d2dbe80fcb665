"""Stores keep data and decide nothing. `Store` is the way in; `contract` is what each backend provides."""

from fairlane.store.front import Store

__all__ = ["Store"]
