"""A durable job queue that is fair to tenants, on SQLite, PostgreSQL or Redis."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from fairlane.app import App
from fairlane.errors import (
    BacklogFull,
    BudgetExceeded,
    CorruptJob,
    CostTooHigh,
    DuplicateJob,
    Fail,
    FairlaneError,
    ImpossibleJoin,
    InvalidArguments,
    InvalidOption,
    InvalidResult,
    InvalidWorkflow,
    JobCancelled,
    JobFailed,
    JobFinished,
    JobNotFound,
    JobTimeout,
    MissingExtra,
    NotInJob,
    PayloadTooLarge,
    PlaceholderUsed,
    ResultTimeout,
    ScheduleDeclared,
    ScheduleNotFound,
    SignalTimeout,
    Snooze,
    StepFailed,
    StoreError,
    StoreUnavailable,
    StreamFull,
    Suspended,
    UnknownLimit,
    UnknownTask,
    UnsupportedFormat,
    WorkerError,
    WorkerLost,
    WorkflowNotFound,
)
from fairlane.job import Job
from fairlane.job_context import JobContext, current
from fairlane.limits import Usage
from fairlane.model.call import Call, first
from fairlane.model.details import Failure, Progress
from fairlane.model.duplicates import Debounce, OnDuplicate
from fairlane.model.explanation import Explanation, LaneInfo, Reason
from fairlane.model.info import Attempt, JobInfo
from fairlane.model.journal import Event
from fairlane.model.limits import Arg, Budget, Quota
from fairlane.model.options import Priority, Retention, Retry
from fairlane.model.overview import GroupInfo, Page
from fairlane.model.schedule import ScheduleInfo, TickInfo
from fairlane.model.state import State
from fairlane.model.workflow_info import NodeInfo, WorkflowInfo, WorkflowSummary
from fairlane.task import Task
from fairlane.workflows import Workflow

__all__ = [
    "App",
    "Arg",
    "Attempt",
    "BacklogFull",
    "Budget",
    "BudgetExceeded",
    "Call",
    "CorruptJob",
    "CostTooHigh",
    "Debounce",
    "DuplicateJob",
    "Event",
    "Explanation",
    "Fail",
    "Failure",
    "FairlaneError",
    "GroupInfo",
    "ImpossibleJoin",
    "InvalidArguments",
    "InvalidOption",
    "InvalidResult",
    "InvalidWorkflow",
    "Job",
    "JobCancelled",
    "JobContext",
    "JobFailed",
    "JobFinished",
    "JobInfo",
    "JobNotFound",
    "JobTimeout",
    "LaneInfo",
    "MissingExtra",
    "NodeInfo",
    "NotInJob",
    "OnDuplicate",
    "Page",
    "PayloadTooLarge",
    "PlaceholderUsed",
    "Priority",
    "Progress",
    "Quota",
    "Reason",
    "ResultTimeout",
    "Retention",
    "Retry",
    "ScheduleDeclared",
    "ScheduleInfo",
    "ScheduleNotFound",
    "SignalTimeout",
    "Snooze",
    "State",
    "StepFailed",
    "StoreError",
    "StoreUnavailable",
    "StreamFull",
    "Suspended",
    "Task",
    "TickInfo",
    "UnknownLimit",
    "UnknownTask",
    "UnsupportedFormat",
    "Usage",
    "WorkerError",
    "WorkerLost",
    "Workflow",
    "WorkflowInfo",
    "WorkflowNotFound",
    "WorkflowSummary",
    "current",
    "first",
]


if not TYPE_CHECKING:  # or checkers would accept any misspelt name

    def __getattr__(name: str) -> ModuleType:
        if name not in ("testing", "web"):
            raise AttributeError(f"module 'fairlane' has no attribute {name!r}")
        return import_module(f"fairlane.{name}")
