"""A durable job queue that is fair to tenants, on SQLite, PostgreSQL or Redis."""

from fairlane.app import App
from fairlane.context import JobContext, current
from fairlane.errors import (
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
    UnknownTask,
    UnsupportedFormat,
    WorkerError,
    WorkerLost,
)
from fairlane.job import Job
from fairlane.model.call import Call
from fairlane.model.details import Failure, Progress
from fairlane.model.info import Attempt, JobInfo
from fairlane.model.options import Priority, Retention, Retry
from fairlane.model.state import State
from fairlane.task import Task

__all__ = [
    "App",
    "Attempt",
    "Call",
    "Fail",
    "Failure",
    "FairlaneError",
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
    "MissingExtra",
    "NotInJob",
    "PayloadTooLarge",
    "Priority",
    "Progress",
    "ResultTimeout",
    "Retention",
    "Retry",
    "Snooze",
    "State",
    "StoreError",
    "StoreUnavailable",
    "Task",
    "UnknownTask",
    "UnsupportedFormat",
    "WorkerError",
    "WorkerLost",
    "current",
]
