"""The worker's log format, and how users' text is put into a log line."""

import json
import logging
from datetime import UTC, datetime

from fairlane.context import running
from fairlane.model.ids import id_text
from fairlane.model.lane import DEFAULT, Lane
from fairlane.model.stored import StoredJob

log = logging.getLogger("fairlane.worker")

LogSettings = tuple[int, bool]
"""The level, and whether lines are JSON."""
configured: LogSettings | None = None
"""Set where Fairlane, and not the user, set up logging. Executors then do the same."""


class JsonFormatter(logging.Formatter):
    """One object a line. A line that a job logs, or that is about a job, has the job's id."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "pid": record.process,
        }
        subjects = record.args if isinstance(record.args, tuple) else ()
        if job := running.get():
            line |= {"job_id": id_text(job.id), "task": job.task, "group": job.group, "attempt": job.attempt}
        elif about := next((each for each in subjects if isinstance(each, Label)), None):
            line |= {"job_id": about.id, "task": about.lane.task, "group": about.lane.group}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        if record.stack_info:
            line["stack"] = record.stack_info
        for name, value in vars(record).items():
            if name not in _STANDARD and name not in line:
                line[name] = _loggable(value)
        return json.dumps(line, default=repr)


def _loggable(value: object) -> object:
    """An `extra` that JSON cannot hold must not cost the line, nor make one that no parser takes."""
    try:
        json.dumps(value, default=repr, allow_nan=False)
    except TypeError, ValueError:
        return repr(value)
    return value


_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure(level: int, as_json: bool = False) -> None:
    """Log to standard error. Logging that the app has set up is left as it is, unless JSON is asked for."""
    global configured
    configured = level, as_json
    logging.basicConfig(
        level=level, format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S"
    )
    if as_json:
        logging.captureWarnings(True)
        for handler in logging.root.handlers:
            handler.setFormatter(JsonFormatter())


def one_line(text: str) -> str:
    """Control characters are spelled out, so that text cannot forge a line or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def indented(text: str) -> str:
    return "".join(f"\n    {one_line(line)}" for line in text.splitlines())


class Label:
    """A job, as a log line names it."""

    def __init__(self, job: StoredJob) -> None:
        self.id, self.lane = id_text(job.id), Lane.parse(job.lane)

    def __str__(self) -> str:
        group = "" if self.lane.group == DEFAULT else f" of group {self.lane.group}"
        return one_line(f"{self.lane.task} {self.id}{group}")
