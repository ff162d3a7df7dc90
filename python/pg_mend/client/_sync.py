"""Code for both the synchronous and the asynchronous interface is written once, as a coroutine.

It awaits each call through `maybe_await`. Given only blocking calls it never suspends, so
`run_sync` can run it to its end with no event loop.
"""

from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


async def maybe_await(value: Any) -> Any:
    return await value if hasattr(type(value), "__await__") else value


async def enter_context(stack: AsyncExitStack, manager: Any) -> Any:
    """Enter a context manager, whether it is synchronous or asynchronous."""
    if hasattr(manager, "__enter__"):
        return stack.enter_context(manager)
    return await stack.enter_async_context(manager)


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, and return its result."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    except RuntimeError as error:  # Python raises this in place of a StopIteration from a user's code
        if error.args == ("coroutine raised StopIteration",) and error.__cause__:
            raise error.__cause__ from None
        raise
    raise TypeError("synchronous code cannot await: use AsyncClient or an async def handler")


class _Method(Protocol[P, T_co]):
    def __call__(_, self: Any, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T_co]: ...


def blocking(
    method: _Method[P, T] | Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The synchronous version of an async method, with the same signature and docstring."""
    return wraps(cast(Any, method))(lambda *args, **kwargs: run_sync(method(*args, **kwargs)))
