"""Store URLs. Nothing here connects: a backend is made, and never used."""

import traceback

import pytest

from fairlane import InvalidOption
from fairlane.store.url import StoreUrl


def test_a_relative_sqlite_path_is_fixed_when_it_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert StoreUrl.parse("sqlite:///jobs.db") == StoreUrl.parse(f"sqlite:///{tmp_path}/jobs.db")


def test_a_url_that_names_a_driver_is_understood():
    assert StoreUrl.parse(" postgresql+psycopg://127.0.0.1/db\n").scheme == "postgresql"


def test_the_timeout_is_fairlanes_own_and_other_options_go_to_the_client():
    url = StoreUrl.parse("postgres://ann:a%40b@127.0.0.1/db?timeout=2.5&password=a+b")
    assert url.timeout == 2.5
    assert url.with_scheme("postgresql") == "postgresql://ann:a%40b@127.0.0.1/db?password=a%2Bb"
    assert StoreUrl.parse("redis://127.0.0.1").timeout == 10


@pytest.mark.parametrize(
    "address", ["127.0.0.1:5432/db", "127.0.0.1:1,127.0.0.1:2", "[::1]/db", "[::1]:5432"]
)
def test_an_option_may_hold_an_at_sign(address):
    assert StoreUrl.parse(f"postgresql://{address}?user=ann@corp").options == {"user": "ann@corp"}


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@127.0.0.1/db",
        "postgresql://127.0.0.1/db?password=hunter2",
        "postgresql://ann@corp:hunter2@127.0.0.1/db",
        "redis://ann@corp:hunter2@127.0.0.1:6379",
        "redis://:hunter2@127.0.0.1",
        "redis://ann:hunter2@hunter2@127.0.0.1",
        "redis+sentinel://127.0.0.1/main?sentinel_password=hunter2",
    ],
)
def test_a_url_is_shown_without_its_password(url):
    parsed = StoreUrl.parse(url)
    assert "127.0.0.1" in str(parsed)
    assert "hunter2" not in f"{parsed} {parsed!r}"


@pytest.mark.parametrize(
    "url", ["postgresql://ann@127.0.0.1:5432/db", "redis://ann@[::1]:6379/0", "redis://127.0.0.1:6379"]
)
def test_a_url_that_has_no_password_is_shown_whole(url):
    assert str(StoreUrl.parse(url)) == url


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (None, "must be text"),
        ("", "not a store URL"),
        ("jobs.db", "not a store URL"),
        ("ann:hunter2@127.0.0.1/db", "not a store URL"),
        ("host=127.0.0.1 password=hunter2", "not a store URL"),
        ("postgresql:/ann:hunter2@127.0.0.1", "not a store URL"),
        ("postgressql://ann:hunter2@127.0.0.1", 'Did you mean "postgresql"'),
        ("sqlite://jobs.db", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:///jobs.db?synchronous=off", '"full" or "normal"'),
        ("sqlite:///jobs.db?cache=shared", '"cache"'),
        ("redis://127.0.0.1?timeout=soon", "timeout must be in seconds"),
        ("redis://127.0.0.1?timeout=0", "more than zero"),
        ("redis://:hunter2@127.0.0.1/main", "must be a number"),
        ("redis://:hunter2@127.0.0.1:port", "Check its port"),
        ("redis://:hunter2/x@127.0.0.1", "percent-encode"),
        ("redis://:hunter2@127.0.0.1?colour=red", 'no option "colour"'),
        ("redis+cluster://:hunter2@127.0.0.1/1", "only database 0"),
        ("redis+sentinel://:hunter2@127.0.0.1", "names no service"),
        ("postgresql://ann:hunter2@127.0.0.1?colour=red", 'no option "colour"'),
        ("postgresql://ann:hunter2%zz@127.0.0.1", "percent-encode"),
        ("postgresql://ann:x@hunter2@127.0.0.1", "%40"),
        ("postgresql://ann:hunter2/x@127.0.0.1", "%2F"),
        ("postgresql://ann:hunter2?x@127.0.0.1", "%3F"),
        ("postgresql://ann:hunter2?x=y@127.0.0.1", "%3F"),
        ("redis://:hunter2?x=y@127.0.0.1", "%3F"),
    ],
)
def test_a_bad_url_says_what_is_wrong_and_never_shows_the_password(url, message):
    with pytest.raises(InvalidOption, match=message) as raised:
        StoreUrl.parse(url).backend("default")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
