"""The supervisor's threads, each of which repeats one step, and outlasts a store that is away."""

import threading
import time
from collections.abc import Callable

from fairlane.errors import StoreError
from fairlane.worker.logs import log, one_line

_TROUBLE_PAUSE = 0.25
_TROUBLE_REMINDER = 30.0


class Crew:
    def __init__(self, on_failure: Callable[[], None]) -> None:
        self.failure: BaseException | None = None
        """What ended a thread before its time."""
        self._on_failure = on_failure
        self._trouble_logged: float | None = None

    def repeat(self, name: str, step: Callable[[], None], until: threading.Event) -> threading.Thread:
        def run() -> None:
            while not until.is_set():
                try:
                    step()
                except StoreError as error:
                    self.note_trouble(error)
                    until.wait(_TROUBLE_PAUSE)
                except BaseException as error:
                    log.exception("The worker's %s failed.", name)
                    self.failure = error
                    self._on_failure()
                    return

        thread = threading.Thread(target=run, name=f"fairlane-{name}", daemon=True)
        thread.start()
        return thread

    def note_trouble(self, error: StoreError) -> None:
        if self._trouble_logged is None or time.monotonic() - self._trouble_logged > _TROUBLE_REMINDER:
            self._trouble_logged = time.monotonic()
            log.warning("%s. Trying again.", one_line(str(error).rstrip(".")))

    def note_answer(self) -> None:
        if self._trouble_logged is not None:
            self._trouble_logged = None
            log.info("The store answers again.")
