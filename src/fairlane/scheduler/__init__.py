"""The scheduler core: pure policies that pick lanes. It knows nothing of stores, threads or clocks."""

from fairlane.model.lane import Lane
from fairlane.scheduler.fair import Fair
from fairlane.scheduler.fifo import Fifo
from fairlane.scheduler.protocol import Scheduler, Settings
from fairlane.scheduler.round_robin import RoundRobin

__all__ = ["Fair", "Fifo", "Lane", "RoundRobin", "Scheduler", "Settings"]
