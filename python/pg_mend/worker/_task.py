"""A leased task, as its handler sees it."""

from collections.abc import Callable, Coroutine
from typing import Any

from ..client._sync import run_sync
from ..client._values import Amount, Interval
from ._attempt import Attempt
from ._step_arguments import Function, Opaque
from ._steps import Steps, current_call, steps_of


class Task(Opaque):
    """The argument of a handler. In an `async def` handler, await each method."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, claimed = attempt, attempt.claimed
        self.task_id, self.key, self.payload = claimed.task_id, claimed.key, claimed.payload
        self.attempt, self.org, self.site = claimed.attempt, claimed.org, claimed.site

    @property
    def cost(self) -> Amount | None:
        """Set it to record what the attempt cost."""
        return self._attempt.cost

    @cost.setter
    def cost(self, amount: Amount | None) -> None:
        self._attempt.cost = amount

    @property
    def idempotency_key(self) -> str:
        """For the step that is running: the same on every retry, and another once it has been undone."""
        if call := current_call.get(None):
            return call.idempotency_key
        raise RuntimeError("read task.idempotency_key inside a step's function, on that function's thread")

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` unless the step is done already, and return its result as the database has it."""
        return self._run(self._steps.call("step", name, Function(function, args, kwargs)))

    def db_step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Like `step`, but `function` first gets a connection, whose writes commit with the checkpoint."""
        return self._run(self._steps.call("db_step", name, Function(function, args, kwargs)))

    def sleep(self, name: str, duration: Interval) -> Any:
        """Leave the handler, and get past this step once `duration` is over. No attempt is spent."""
        return self._run(self._steps.call("sleep", name, duration=duration))

    def wait(self, name: str, timeout: Interval | None = None) -> Any:
        """Like `sleep`, until the signal `name` comes. Return its payload, or raise TimeoutError."""
        return self._run(self._steps.call("wait_for", name, duration=timeout))

    def defer(self, delay: Interval) -> Any:
        """Leave the handler and come back after `delay`, with no attempt spent."""
        return self._run(self._steps.defer(delay))

    @property
    def _steps(self) -> Steps:
        return steps_of(self._attempt)

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        """An async handler gets the coroutine to await, and a plain one gets its result."""
        return work if self._attempt.is_async else run_sync(work)
