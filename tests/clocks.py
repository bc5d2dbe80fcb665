"""Moves the clock that an app's own calls see, with no worker running."""

from fairlane.model.time import micros


def skip_ahead(app, seconds):
    store = app._runtime.store
    before = store.now
    store.now = lambda: before() + micros(seconds)
