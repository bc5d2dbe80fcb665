"""Runs jobs on threads and an event loop. The same code serves in its own process and in the caller's."""
