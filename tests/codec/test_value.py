"""A value arrives as its hint says, or is refused with its argument's name."""

import enum
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairlane import InvalidArguments, InvalidResult
from fairlane.codec import SignatureCodec, UntypedCodec


class Colour(enum.Enum):
    RED = 1


class Plan(enum.StrEnum):
    FREE = "free"


@dataclass
class Line:
    sku: UUID
    price: Decimal


@dataclass
class GiftLine(Line):
    note: str = ""


class Order(msgspec.Struct, rename="camel"):
    order_lines: list[Line]
    colour: Colour


class Point(NamedTuple):
    x: int
    y: int


class Row(TypedDict):
    id: UUID


class Login(pydantic.BaseModel):
    user_name: str = pydantic.Field(alias="userName")
    password: pydantic.SecretStr
    since: datetime
    avatar: bytes = b"\xff"


ID = UUID(int=7)
LINE = Line(ID, Decimal("1.50"))
NOON = datetime(2030, 6, 1, 12, tzinfo=timezone(timedelta(hours=2)))
LOGIN = Login(userName="ann", password="hunter2", since=NOON)
LOOP = []
LOOP.append(LOOP)

HINTED = [
    (Line, LINE),
    (Order, Order([LINE], Colour.RED)),
    (Point, Point(1, 2)),
    (Row, {"id": ID}),
    (UUID, ID),
    (Decimal, Decimal("0.10")),
    (datetime, NOON),
    (datetime, datetime(2030, 6, 1, 12, 0, 0, 1)),
    (date, date(2030, 6, 1)),
    (time, time(12, tzinfo=UTC)),
    (timedelta, timedelta(days=-1, microseconds=1)),
    (Colour, Colour.RED),
    (Plan, Plan.FREE),
    (bytes, b"\0\xff"),
    (float, float("nan")),
    (Path, Path("a/b")),
    (set[UUID], {ID}),
    (frozenset[int], frozenset({1})),
    (tuple[int, str], (1, "a")),
    (dict[UUID, list[Line]], {ID: [LINE]}),
    (dict[str, Any], {"id": ID, "pair": (1, 2)}),
    (Line | None, None),
    (int | str, "1"),
    (Line | Order, Order([], Colour.RED)),
    (UUID | str, "not a uuid"),
    (Any, {"id": ID, (1, 2): [{Decimal("1.0")}, NOON, 2**70, b"x"]}),
]


def codec_for(hint):
    def task(value): ...

    task.__annotations__ = {"value": hint, "return": hint}
    return SignatureCodec("task", task)


def carry(hint, value):
    [arrived], _ = codec_for(hint).decode(codec_for(hint).encode((value,), {}))
    return arrived


@pytest.mark.parametrize(("hint", "value"), HINTED, ids=repr)
def test_a_value_arrives_intact_as_an_argument_as_a_result_and_by_name(hint, value):
    codec = codec_for(hint)
    assert repr(carry(hint, value)) == repr(value)
    assert repr(codec.decode_result(codec.encode_result(value))) == repr(value)
    assert repr(codec.decode(UntypedCodec("task").encode((value,), {}))) == repr(((value,), {}))


@pytest.mark.parametrize(("hint", "value"), [(Login, LOGIN), (list[Login | None], [LOGIN, None])])
def test_a_pydantic_model_keeps_its_aliased_fields_and_its_secrets(hint, value):
    assert carry(hint, value) == value
    assert codec_for(hint).decode(UntypedCodec("task").encode((value,), {})) == ((value,), {})


def test_a_datetime_in_a_named_zone_keeps_its_instant_and_offset_even_in_a_repeated_hour():
    for fold in (0, 1):
        sent = datetime(2030, 10, 27, 2, 30, fold=fold, tzinfo=ZoneInfo("Europe/Berlin"))
        assert carry(datetime, sent).isoformat() == sent.isoformat()


@pytest.mark.parametrize(
    ("hint", "value", "arrives"),
    [
        (float, 1, 1.0),
        (tuple[int, ...], [1], (1,)),
        (str, Plan.FREE, "free"),
        (str | None, Plan.FREE, "free"),
    ],
)
def test_a_value_that_stands_for_its_hint_arrives_as_the_hint_says(hint, value, arrives):
    assert repr(carry(hint, value)) == repr(arrives)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, "1"),
        (int, True),
        (int, 1.5),
        (int, 2**70),
        (float, 2**60 + 1),
        (str, "\ud800"),
        (date, NOON),
        (Literal["a"], "b"),
        (Annotated[int, msgspec.Meta(gt=0)], 0),
        (list[int], [1, "2"]),
        (Line, GiftLine(ID, Decimal(1), "the note would be dropped")),
        (Line, Line("not a uuid", Decimal(1))),
        (str | UUID, ID),
        (Any, LINE),
        (Any, LOGIN),
        (Any, Colour.RED),
        (Any, Plan.FREE),
        (Any, [Point(1, 2)]),
        (Any, print),
        (Any, LOOP),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_would_not_arrive_intact_is_refused(hint, value):
    codec = codec_for(hint)
    for _ in range(2):  # the second call of a shape may take a quicker way
        with pytest.raises(InvalidArguments, match='Argument "value" of task'):
            codec.encode((value,), {})
    with pytest.raises(InvalidResult, match="The result of task"):
        codec.encode_result(value)


KEYS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
    | st.uuids()
    | st.decimals(allow_nan=False)
    | st.dates()
    | st.times()
    | st.timedeltas()
    | st.datetimes(timezones=st.sampled_from([None, UTC, NOON.tzinfo]))
)
VALUES = st.recursive(
    KEYS | st.sets(KEYS, max_size=3) | st.frozensets(KEYS, max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


def types_in(value):
    if isinstance(value, dict):
        return [types_in(pair) for pair in value.items()]
    return type(value), [types_in(item) for item in value] if isinstance(value, list | tuple) else None


@settings(max_examples=300)
@given(VALUES)
def test_any_unhinted_value_of_the_standard_types_arrives_intact(value):
    arrived = carry(Any, value)
    assert (arrived, types_in(arrived)) == (value, types_in(value))


@settings(max_examples=300)
@given(
    st.sampled_from([int, float, str, bytes, UUID, Decimal, datetime, dict, set, str | int | None]), VALUES
)
def test_any_value_under_any_hint_arrives_equal_or_is_refused_by_name(hint, value):
    try:
        arrived = carry(hint, value)
    except InvalidArguments as refusal:
        assert 'Argument "value" of task cannot be sent' in str(refusal)
    else:
        assert arrived == value
        assert isinstance(arrived, hint)
