"""Listing, counting and changing many jobs at once."""

import pytest

from fairlane import App, Fail, InvalidOption, State
from fairlane.store.front import PAGE


@pytest.fixture
def noop(app):
    return app.task(lambda: None, name="noop")


def ids(jobs):
    return sorted(job.id for job in jobs)


def test_counts_name_every_state(app, noop):
    assert app.jobs.counts() == dict.fromkeys(State, 0)
    noop.enqueue()
    noop.using(delay=60).enqueue()
    noop.enqueue().cancel()
    assert app.jobs.counts() == dict.fromkeys(State, 0) | {"ready": 1, "scheduled": 1, "cancelled": 1}


def test_listing_and_counting_take_one_value_or_several_for_each_filter(app, noop):
    a = noop.using(queue="mail", group="acme").enqueue()
    b = noop.using(queue="mail", group="acme-eu", delay=60).enqueue()
    c = app.enqueue("other", queue="acme", group="mail")
    for where, expected in [
        ({}, [a, b, c]),
        ({"group": None}, [a, b, c]),
        ({"group": "acme"}, [a]),
        ({"group": {"acme", "mail"}}, [a, c]),
        ({"group": []}, []),
        ({"queue": "mail"}, [a, b]),
        ({"task": noop}, [a, b]),
        ({"task": [noop, "other"], "state": "ready"}, [a, c]),
        ({"state": [State.SCHEDULED, "failed"]}, [b]),
        ({"queue": "mail", "group": "mail"}, []),
    ]:
        assert ids(app.jobs.list(**where)) == ids(expected), where
        assert sum(app.jobs.counts(**where).values()) == len(expected), where


def test_a_listing_is_fetched_as_it_is_read_oldest_first(app, noop):
    jobs = app.enqueue_many(noop.bind() for _ in range(PAGE + 1))
    listing = app.jobs.list(state="ready")
    first = next(listing)
    jobs.pop().delete()
    assert [first.id, *(info.id for info in listing)] == [job.id for job in jobs]


@pytest.mark.parametrize("groups", [1, PAGE + 1], ids=["one lane", "a lane each"])
def test_bulk_verbs_reach_past_the_first_page(app, noop, groups):
    many = PAGE + 1
    app.enqueue_many(noop.using(group=f"g{n % groups}").bind() for n in range(many))
    assert len({info.id for info in app.jobs.list()}) == many
    assert app.jobs.cancel(all=True) == many
    assert app.jobs.retry(state="cancelled") == app.jobs.counts()["ready"] == many
    assert app.jobs.delete(task=noop) == many
    assert not any(app.jobs.counts().values())


def test_bulk_verbs_touch_only_what_matches(app, noop):
    for group in ("acme", "zeta"):
        noop.using(group=group).enqueue()
        noop.using(group=group, delay=60).enqueue()
    assert app.jobs.cancel(group=[]) == 0
    assert app.jobs.cancel(group="acme") == 2
    assert app.jobs.cancel(group="acme") == 0
    assert app.jobs.delete(group="zeta", state="scheduled") == 1
    assert sorted((info.group, info.state) for info in app.jobs.list()) == [
        ("acme", "cancelled"),
        ("acme", "cancelled"),
        ("zeta", "ready"),
    ]


def test_retrying_everything_leaves_cancelled_and_succeeded_jobs_alone(app, noop):
    @app.task
    def refuse():
        raise Fail("no")

    jobs = [refuse.enqueue(), noop.enqueue(), noop.enqueue()]
    jobs[2].cancel()
    app.run(burst=True)
    assert app.jobs.retry(all=True) == 1
    assert [job.info().state for job in jobs] == ["ready", "succeeded", "cancelled"]


@pytest.mark.parametrize("verb", ["retry", "cancel", "delete"])
@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({}, "needs a filter, or all=True"),
        ({"all": "no"}, "needs a filter, or all=True"),
        ({"group": None, "queue": "mail"}, "group=None"),
        ({"gruop": "acme"}, 'Did you mean "group"'),
        ({"state": "faild"}, 'Did you mean "failed"'),
        ({"group": 17}, "group must be text"),
    ],
)
def test_a_missing_or_mistaken_filter_is_refused(tmp_path, verb, where, message):
    with pytest.raises(InvalidOption, match=message):
        getattr(App(f"sqlite:///{tmp_path}/jobs.db").jobs, verb)(**where)
