"""The worker's log format, and how users' text is put into a log line."""

import logging

from fairlane.model.ids import id_text
from fairlane.model.lane import DEFAULT, Lane
from fairlane.model.stored import StoredJob

log = logging.getLogger("fairlane.worker")

configured_level: int | None = None
"""Set where Fairlane, and not the user, set up logging. Executors then do the same."""


def configure(level: int) -> None:
    """Log to standard error, unless the app has set up logging of its own."""
    global configured_level
    configured_level = level
    logging.basicConfig(
        level=level, format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S"
    )


def one_line(text: str) -> str:
    """Control characters are spelled out, so that text cannot forge a line or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def indented(text: str) -> str:
    return "".join(f"\n    {one_line(line)}" for line in text.splitlines())


def label(job: StoredJob) -> str:
    lane = Lane.parse(job.lane)
    group = "" if lane.group == DEFAULT else f" of group {lane.group}"
    return one_line(f"{lane.task} {id_text(job.id)}{group}")
