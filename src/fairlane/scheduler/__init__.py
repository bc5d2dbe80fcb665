"""The scheduler core: pure policies that pick lanes. It knows nothing of stores, threads or clocks."""

from fairlane.model.lane import Lane
from fairlane.scheduler.fair import Fair
from fairlane.scheduler.protocol import Scheduler, Settings

__all__ = ["Fair", "Lane", "Scheduler", "Settings"]
