"""Makes the `async` twin of a call that waits on the store."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from functools import wraps
from typing import Any
lazy import asyncio  # a third of this package's import time, which sync programs are spared


def twin[**P, T](blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(blocking)
    async def on_a_thread(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(blocking, *args, **kwargs)

    on_a_thread.__name__ = f"a{blocking.__name__}"
    return on_a_thread


async def each_on_a_thread[T](pages: Iterator[Sequence[T]]) -> AsyncIterator[T]:
    """The twin of a lazy listing."""
    while (page := await twin(lambda: next(pages, None))()) is not None:
        for item in page:
            yield item
