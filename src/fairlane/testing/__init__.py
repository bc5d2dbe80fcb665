"""For testing code that uses Fairlane: the real engine on a temporary store, with a movable clock."""

from fairlane.testing.harness import Enqueued, Harness, harness

__all__ = ["Enqueued", "Harness", "harness"]
