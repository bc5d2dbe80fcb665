"""A call's arguments are matched to its function's parameters, at both ends."""

from decimal import Decimal
from uuid import UUID

import pytest

from fairlane import InvalidArguments
from fairlane.codec import SignatureCodec

ID = UUID(int=7)


def carry(function, *args, to=None, **kwargs):
    payload = SignatureCodec("task", function).encode(args, kwargs)
    return SignatureCodec("task", to or function).decode(payload)


def everything(first: UUID, /, second: int = 0, *rest: Decimal, flag: bool = False, **more: UUID): ...


def test_each_kind_of_parameter_is_typed_by_its_own_hint():
    arrived = carry(everything, ID, 1, Decimal("2.5"), Decimal(3), flag=True, owner=ID)
    assert repr(arrived) == repr(((ID, 1, Decimal("2.5"), Decimal(3)), {"flag": True, "owner": ID}))


def test_a_keyword_may_share_the_name_of_a_positional_only_parameter():
    assert carry(everything, ID, first=ID) == ((ID,), {"first": ID})


def test_a_bad_variadic_argument_is_named():
    with pytest.raises(InvalidArguments, match='"rest"'):
        carry(everything, ID, 1, [])
    with pytest.raises(InvalidArguments, match='"owner"'):
        carry(everything, ID, owner=3)


def test_defaults_are_not_stored_so_they_follow_the_workers_code():
    def before(n: int, size: int = 1): ...

    def after(n: int, size: int = 2, added: str = ""): ...

    assert carry(before, 7, to=after) == ((7,), {})


def test_none_fits_a_parameter_whose_default_is_none():
    def task(limit: int = None): ...  # noqa: RUF013

    assert carry(task, None) == ((None,), {})


def test_hints_in_quotes_are_resolved_and_those_that_cannot_be_count_as_none():
    def task(id: "UUID", other: "OnlyForTypeCheckers"): ...  # noqa: F821, UP037

    assert carry(task, ID, (1, 2)) == ((ID, (1, 2)), {})


def test_repeated_calls_of_scalars_are_stored_and_checked_like_the_first():
    def task(n: int, share: float, name: str): ...

    codec = SignatureCodec("task", task)
    first, second = (codec.encode((1, 2, "a"), {}) for _ in range(2))
    assert first == second
    assert repr(codec.decode(second)) == "((1, 2.0, 'a'), {})"
    with pytest.raises(InvalidArguments, match='"name"'):
        codec.encode((1, 2.0, ID), {})


@pytest.mark.parametrize("payload", [b"", b"\xc1", b"\x07", b"\x92\x01"])
def test_a_corrupt_payload_is_reported_as_such(payload):
    with pytest.raises(InvalidArguments, match="corrupt"):
        SignatureCodec("task", everything).decode(payload)
