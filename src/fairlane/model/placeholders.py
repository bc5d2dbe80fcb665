"""What stands for results that do not exist yet, among the arguments of a workflow's calls."""

from typing import TYPE_CHECKING, Any, NoReturn

from fairlane.errors import PlaceholderUsed

if TYPE_CHECKING:
    from fairlane.model.call import Call


class Placeholder:
    """It is typed as the value, so every use that would silently give a wrong one raises."""

    __slots__ = ()

    def _refuse(self, *_: object) -> NoReturn:
        raise PlaceholderUsed(
            f"{self!r} is a placeholder: the value does not exist until the job has run. Pass it whole to "
            "another task's bind(), and use it there."
        )

    __getattr__ = __bool__ = __str__ = __format__ = __iter__ = __len__ = __getitem__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __int__ = __float__ = _refuse


class Output(Placeholder):
    __slots__ = ("_call",)
    __eq__ = __ne__ = __hash__ = Placeholder._refuse

    def __init__(self, call: Call[Any]) -> None:
        self._call = call

    def __repr__(self) -> str:
        return f"<output of {self._call.options.task}>"


class First(Placeholder):
    __slots__ = ("_calls", "_cancel_rest", "_k")

    def __init__(self, k: int, calls: list[Call[Any]], cancel_rest: bool) -> None:
        self._k, self._calls, self._cancel_rest = k, calls, cancel_rest

    def __repr__(self) -> str:
        return f"<first {self._k} of {len(self._calls)} calls>"
