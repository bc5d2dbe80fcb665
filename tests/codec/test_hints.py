"""Hints are evaluated late, and may be aliases, lazy imports, or names that only type checkers know."""

import inspect
import typing
import xml
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated
lazy from uuid import UUID

import pytest
from msgspec import Meta
lazy from not_installed import Unwanted

import fairlane
from fairlane import App, Budget, InvalidArguments
from fairlane.codec import SignatureCodec
from fairlane.engine.cards import card_of
from tests.codec.test_signature import ID, carry

if TYPE_CHECKING:
    from not_installed import Unknown


@dataclass
class Card:
    digits: str


@dataclass
class Transfer:
    amount: Decimal


type Payment = Card | Transfer
type Maybe[T] = T | None
type Json = dict[str, Json] | list[Json] | str | int | None
type Count = Annotated[int, Meta(ge=0)]
type Amount = Decimal
type Hidden = list[Unknown]
type ApiSecret = str


@dataclass
class Envelope:
    body: Json


@dataclass
class Box[T]:
    item: T


@dataclass
class Login:
    key: ApiSecret
    unknown: Unknown = None
    unwanted: Unwanted = None


type Boxed[T] = Box[T]
type Several[T = Card] = typing.Sequence[T]
type Row[*Ts] = tuple[*Ts]
type Optional = Unwanted | int
ABSENT = sentinel("ABSENT")


def taking(hint):
    def task(value: hint): ...

    return task


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Payment, Transfer(Decimal("2.50"))),
        (Maybe[Payment], Card("42")),
        (Maybe[Maybe[Payment]], None),
        (list[Maybe[Card]], [None, Card("42")]),
        (tuple[Amount, ...], (Decimal(1),)),
        (dict[str, Json], {"a": [1, {"b": [None, "c"]}]}),
        (Hidden, [1]),
        (Optional, 1),
        (Boxed[Card], Box(Card("42"))),
        (Several, [Card("42")]),
        (Row[int, Card], (1, Card("42"))),
        (typing.Mapping[str, Json], {"a": [1]}),
        (typing.LiteralString, "a"),
        (Card | ABSENT, Card("42")),
        (frozendict[str, Amount], frozendict(a=Decimal(1))),
    ],
)
def test_an_alias_means_what_it_stands_for(hint, value):
    assert repr(carry(taking(hint), value)) == repr(((value,), {}))


@pytest.mark.parametrize(("hint", "value"), [(Count, -1), (Json, 1.5), (Maybe[int], "one")])
def test_an_alias_is_checked(hint, value):
    with pytest.raises(InvalidArguments, match='"value"'):
        carry(taking(hint), value)


def test_a_recursive_alias_in_a_field_is_named_as_the_cause():
    with pytest.raises(InvalidArguments, match="alias that holds itself"):
        carry(taking(Envelope), Envelope(1))


def test_an_alias_may_mark_a_secret():
    assert SignatureCodec("task", taking(ApiSecret)).has_secrets


def test_an_alias_is_seen_through_by_workflows_and_forms(app):
    @app.task
    def price(limit: Amount) -> Amount: ...

    @app.task
    def count(value: Count): ...

    with pytest.raises(InvalidArguments, match="cannot fit"):
        app.enqueue_workflow(count.bind(price.bind(Decimal(1)).output))
    assert card_of(app._runtime.registry.tasks[price.name]).parameters[0].type == "Decimal"


def test_a_name_that_only_checkers_know_leaves_the_other_hints_in_force():
    def task(a: Unknown, b: list[Unknown], c: Card, d: UUID, e: Unwanted) -> Unknown: ...

    assert carry(task, 1, [2], Card("42"), ID, 3) == ((1, [2], Card("42"), ID, 3), {})


def test_a_submodule_that_only_checkers_know_is_no_hint():
    def task(node: xml.not_imported.Node, alias: Optional): ...

    assert carry(task, 1, 2) == ((1, 2), {})
    assert not SignatureCodec("task", task).has_secrets


def test_a_field_that_only_checkers_know_is_named_and_hides_no_secret():
    with pytest.raises(InvalidArguments, match=r'"value".*not imported at run time.*Unknown'):
        carry(taking(Login), Login("a"))
    assert SignatureCodec("task", taking(Login)).has_secrets


def test_a_generic_task_keeps_its_hints():
    def task[T, **P](box: "Box[T]", *args: P.args, **kwargs: P.kwargs): ...  # noqa: UP037

    assert carry(task, Box(1), 2, more=3) == ((Box(1), 2), {"more": 3})


def test_declaring_evaluates_no_hint():
    app = App()

    def cost(order: Unwanted) -> Unknown:
        return {"usd": 1}

    @app.middleware
    def around(job: Unwanted):
        yield

    @app.task
    def apologise(job_id: Unwanted): ...

    @app.task(limits=[Budget("spend", hard={"usd": 5}, period="day")], cost=cost, on_failure=apologise)
    def charge(order: Later): ...

    @dataclass
    class Later:
        number: int

    codec = app._runtime.registry.tasks[charge.name].codec
    assert codec.decode(codec.encode((Later(1),), {})) == ((Later(1),), {})


def test_the_public_signatures_can_be_read():
    """As `create_autospec` and editors do."""
    public = [getattr(fairlane, name) for name in fairlane.__all__]
    members = [member for each in public for member in (each, *vars(each).values())]
    functions = [*filter(inspect.isfunction, members)]
    assert len([inspect.signature(function) for function in functions]) > 100
