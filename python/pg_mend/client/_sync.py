"""Code for both the synchronous and the asynchronous interface is written once, as a coroutine.

It awaits each call through `maybe`. Given only blocking calls it never suspends, so `now` can run it to
its end with no event loop.
"""

import inspect
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


async def maybe(value: Any) -> Any:
    return await value if hasattr(type(value), "__await__") else value


async def enter(stack: AsyncExitStack, manager: Any) -> Any:
    if hasattr(manager, "__enter__"):
        return stack.enter_context(manager)
    return await stack.enter_async_context(manager)


def now(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    except RuntimeError as error:  # which Python puts in place of a user's StopIteration
        if error.args == ("coroutine raised StopIteration",) and error.__cause__:
            raise error.__cause__ from None
        raise
    raise TypeError("synchronous code cannot await: use AsyncClient or an async def handler")


class _Method(Protocol[P, T_co]):
    def __call__(_, self: Any, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T_co]: ...


def blocking(
    method: _Method[P, T] | Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    return wraps(cast(Any, method))(lambda *args, **kwargs: now(method(*args, **kwargs)))


def is_async(function: Any) -> bool:
    layers = function, type(function).__call__, inspect.unwrap(function)
    return any(map(inspect.iscoroutinefunction, layers))


def first_leaf(error: BaseException) -> BaseException:
    """What a task group wrapped."""
    is_group = type(error).__name__.endswith("ExceptionGroup")
    return first_leaf(error.exceptions[0]) if is_group else error  # type: ignore[attr-defined]
