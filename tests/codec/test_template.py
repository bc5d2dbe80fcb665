"""Arguments with placeholders, filled in and decoded as a worker would."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal, NamedTuple, NewType, TypedDict
from uuid import UUID

import pydantic
import pytest

from fairlane import App, InvalidArguments, first
from fairlane.codec import template


@dataclass
class Point:
    x: int


class Model(pydantic.BaseModel):
    x: int


class Pair(NamedTuple):
    left: int
    right: str


class Row(TypedDict):
    x: int


class Colour(StrEnum):
    RED = "red"


def send(result, value, parameter, shape=lambda output: output):
    """What arrives when a task that returns `value` feeds `shape(its output)` to another."""

    def source(): ...

    def sink(given): ...

    source.__annotations__, sink.__annotations__ = {"return": result}, {"given": parameter}
    app = App()
    made = app.task(source).bind()
    call = app.task(sink).bind(given=shape(made.output))
    encoded = made.options.codec.encode_result(value) or template.NIL
    joins = [each for each in template.sources_in(dict(call.kwargs)) if each is not made]
    tree = template.Templates({made: 0} | dict.fromkeys(joins, 1)).encode(call)
    payload = template.fill(tree, [encoded, template.array([encoded])].__getitem__)
    return call.options.codec.decode(payload)[1]["given"]


@pytest.mark.parametrize(
    ("result", "value", "parameter", "arrives"),
    [
        (int, 1, float, 1.0),
        (int | None, None, int | None, None),
        (int | str, 1, int, 1),
        (NewType("Id", int), 1, Literal[1, 2], 1),
        (list[int], [1], tuple[int, ...], (1,)),
        (set[int], {1}, list[int], [1]),
        (Pair, Pair(1, "a"), tuple[int, str], (1, "a")),
        (Point, Point(1), Model, Model(x=1)),
        (Row, {"x": 1}, Point, Point(1)),
        (Colour, Colour.RED, str, "red"),
        (dict[str, list[int]], {"a": [1]}, Any, {"a": [1]}),
        (Any, UUID(int=1), UUID, UUID(int=1)),
        (Any, (Decimal(1),), Any, (Decimal(1),)),
    ],
)
def test_a_result_that_can_fit_arrives_as_the_parameter_says(result, value, parameter, arrives):
    arrived = send(result, value, parameter)
    assert (arrived, type(arrived)) == (arrives, type(arrives))


@pytest.mark.parametrize(
    ("result", "parameter"),
    [
        (str, int),
        (float, int),
        (bool, int),
        (list[str], list[int]),
        (tuple[int, int], tuple[int, int, int]),
        (dict[str, int], dict[str, str]),
        (Point, list[Point]),
        (Colour, int),
        (Decimal, Any),
        (list[Point], Any),
    ],
)
def test_a_result_that_cannot_fit_is_refused_by_the_arguments_name(result, parameter):
    with pytest.raises(InvalidArguments, match=r'Argument "given" .* the output of \S*source is'):
        send(result, None, parameter)


@pytest.mark.parametrize(
    ("parameter", "shape"),
    [
        (Any, lambda o: {"a": [(o, Decimal(2))], 3: None}),
        (dict[UUID, tuple[int, Point]], lambda o: {UUID(int=1): (o, Point(2))}),
        (list[int] | None, lambda o: [o, *range(70_000)]),
        (Pair, lambda o: Pair(o, "a")),
        (Row, lambda o: {"x": o}),
    ],
)
def test_placeholders_are_filled_among_other_values(parameter, shape):
    assert send(int, 1, parameter, shape) == shape(1)


def test_first_arrives_as_a_list():
    assert send(Point, Point(1), list[Point], lambda o: first(1, of=[o])) == [Point(1)]


@pytest.mark.parametrize(
    ("parameter", "shape", "message"),
    [
        (int, lambda o: [o], "a list of 1 cannot fit int"),
        (list[int], lambda o: {"a": o}, "a dict cannot fit"),
        (list[int], lambda o: [o, "two"], "Expected `int`"),
        (list[str], lambda o: first(1, of=[o]), "is int, which cannot fit str"),
        (list[Point | int], lambda o: [o, Point(o)], "inside lists, tuples and dicts"),
        (Any, lambda o: {first(1, of=[o]): o}, "cannot be a dict's key"),
    ],
)
def test_a_shape_that_cannot_fit_is_refused(parameter, shape, message):
    with pytest.raises(InvalidArguments, match=message):
        send(int, 1, parameter, shape)
