"""Closing a store."""

import threading
from unittest.mock import Mock

from fairlane.store.hints import Announcer


def test_closing_waits_for_a_hint_that_is_on_its_way():
    sending, may_finish, notes = threading.Event(), threading.Event(), []

    def publish(topic, message):
        sending.set()
        may_finish.wait(30)
        notes.append("sent")

    announcer = Announcer(Mock(publish=publish))
    announcer._quiet_at = float("inf")  # so that the hint trails
    announcer.announce({"topic": {"item": 0}})
    assert sending.wait(30)
    threading.Timer(0.05, may_finish.set).start()
    announcer.close()
    assert notes == ["sent"]
