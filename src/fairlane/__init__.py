"""A durable job queue that is fair to tenants, on SQLite, PostgreSQL or Redis."""

from fairlane.app import App
from fairlane.context import JobContext, current
from fairlane.controls import GroupInfo
from fairlane.errors import (
    BacklogFull,
    Fail,
    FairlaneError,
    InvalidArguments,
    InvalidOption,
    InvalidResult,
    JobCancelled,
    JobFailed,
    JobNotFound,
    JobTimeout,
    MissingExtra,
    NotInJob,
    PayloadTooLarge,
    ResultTimeout,
    Snooze,
    StoreError,
    StoreUnavailable,
    UnknownLimit,
    UnknownTask,
    UnsupportedFormat,
    WorkerError,
    WorkerLost,
)
from fairlane.job import Job
from fairlane.limits import Usage
from fairlane.model.call import Call
from fairlane.model.details import Failure, Progress
from fairlane.model.explanation import Explanation, LaneInfo, Reason
from fairlane.model.info import Attempt, JobInfo
from fairlane.model.limits import Arg, Budget, Quota
from fairlane.model.options import Priority, Retention, Retry
from fairlane.model.state import State
from fairlane.task import Task

__all__ = [
    "App",
    "Arg",
    "Attempt",
    "BacklogFull",
    "Budget",
    "Call",
    "Explanation",
    "Fail",
    "Failure",
    "FairlaneError",
    "GroupInfo",
    "InvalidArguments",
    "InvalidOption",
    "InvalidResult",
    "Job",
    "JobCancelled",
    "JobContext",
    "JobFailed",
    "JobInfo",
    "JobNotFound",
    "JobTimeout",
    "LaneInfo",
    "MissingExtra",
    "NotInJob",
    "PayloadTooLarge",
    "Priority",
    "Progress",
    "Quota",
    "Reason",
    "ResultTimeout",
    "Retention",
    "Retry",
    "Snooze",
    "State",
    "StoreError",
    "StoreUnavailable",
    "Task",
    "UnknownLimit",
    "UnknownTask",
    "UnsupportedFormat",
    "Usage",
    "WorkerError",
    "WorkerLost",
    "current",
]
