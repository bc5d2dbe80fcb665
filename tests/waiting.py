"""Waits for something to be seen, with a deadline that only a broken product reaches."""

import time


def until(condition, timeout=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} seconds"
        time.sleep(0.01)
    return value
