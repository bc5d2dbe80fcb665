"""Two namespaces in one store, whose names differ as little as they can."""

from contextlib import closing

import pytest

from fairlane import App, JobNotFound, Quota


def make_app(url, namespace):
    app = App(url, namespace=namespace)

    @app.task(name="whose", limits=Quota("once", rate=1, window=3600))
    def whose() -> str:
        return namespace

    return app, whose


@pytest.mark.parametrize("ends", [("a", "A"), ("a", "a:jobs"), ("." * 36 + "1", "." * 36 + "2")])
def test_two_namespaces_never_see_each_other(url, namespace, ends):
    (one, first), (other, second) = (make_app(url, namespace + end) for end in ends)
    with closing(one), closing(other):
        mine, theirs = (task.using(idempotency_key="same").enqueue() for task in (first, second))
        assert mine.created and theirs.created
        other.queues.pause("default")
        other.schedules.set("nightly", second.bind(), cron="0 3 * * *")
        with one.worker():
            assert mine.result(timeout=30) == one.namespace
            assert (len(one.workers.list()), len(other.workers.list())) == (1, 0)
        assert one.schedules.list() == []
        with pytest.raises(JobNotFound):
            one.job(theirs.id)
        assert one.jobs.delete(all=True) == 1
        assert [(job.id, job.state) for job in other.jobs.list()] == [(theirs.id, "ready")]

        other.queues.resume("default")
        with other.worker():
            assert theirs.result(timeout=30) == other.namespace  # the quota is its own
