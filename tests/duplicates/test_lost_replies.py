"""A keyed enqueue whose reply never came takes effect once, and knows that it did."""

import pytest

from fairlane import Debounce, OnDuplicate
from tests.engine.test_lost_replies import lost  # noqa: F401 - it applies to every test here


@pytest.mark.parametrize("on_duplicate", OnDuplicate)
def test_an_enqueue_is_no_duplicate_of_itself(app, note, on_duplicate):
    keyed = note.using(on_duplicate=on_duplicate)
    jobs = [keyed.using(idempotency_key="one").enqueue(0)]
    jobs += app.enqueue_many(keyed.using(idempotency_key=n).bind(n) for n in range(30))
    assert sum(job.created for job in jobs) == app.jobs.counts()["ready"] == 31
    assert [jobs[0].cancel(), jobs[0].retry()] == [True, True]


def test_triggers_still_make_one_run(app, note, ran):
    jobs = [note.using(debounce=Debounce("k", 0)).enqueue(n) for n in range(3)]
    assert [job.created for job in jobs] == [True, False, False]
    app.run(burst=True)
    assert ran == [2]
