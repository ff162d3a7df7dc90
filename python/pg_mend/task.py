"""A leased task, as its handler sees it."""

import json
from collections.abc import Callable
from time import monotonic, sleep
from typing import Any, NoReturn, TypeVar

from ._process import log
from .client import Amount, Client, Interval, to_json
from .errors import LeaseLost, is_passing
from .report import describe
from .rows import Claimed

T = TypeVar("T")


class PutBack(BaseException):
    """Unwinds a handler whose task is back in its queue. Not an Exception, so that handlers let it pass."""


class Task:
    _is_charged = _is_lost = False

    def __init__(self, client: Client, claimed: Claimed, must_stop: Callable[[], bool] | None = None) -> None:
        self.task_id, self.key, self.payload = claimed.task_id, claimed.key, claimed.payload
        self.attempt, self.org, self.site = claimed.attempt, claimed.org, claimed.site
        self.cost: Amount | None = None
        self._client, self._claimed, self._must_stop = client, claimed, must_stop

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` unless the step is done already, and return its result as JSON gives it back."""

        def run() -> Any:
            result = function(*args, **kwargs)
            self._insist(lambda: self._client.checkpoint(self._claimed, name, result))
            return result

        return self._step(name, run)

    def db_step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Like `step`, but `function` first gets a connection, whose writes commit with the checkpoint."""

        def run() -> Any:
            with self._client.connection() as conn, conn.transaction():
                result = function(conn, *args, **kwargs)
                Client(conn).checkpoint(self._claimed, name, result)
            return result

        return self._step(name, run)

    def defer(self, delay: Interval) -> NoReturn:
        """Leave the handler and come back after `delay`, with no attempt spent."""
        self._call("defer", delay=delay, cost=self.cost)
        self._is_charged = True
        raise PutBack

    def _step(self, name: str, run: Callable[[], Any]) -> Any:
        if self._must_stop and self._must_stop():
            self.defer("0")
        begun = self._call("begin_step", step=name)
        if begun["action"] == "wait":
            raise PutBack
        # Through JSON, so that a handler sees the same value whether or not it was resumed.
        return begun["result"] if begun["action"] == "skip" else json.loads(to_json(run()) or "null")

    def _call(self, function: str, **arguments: Any) -> Any:
        arguments |= {"task_id": self.task_id, "token": self._claimed.token}
        return self._insist(lambda: self._client.call(function, **arguments)[0])

    def _insist(self, call: Callable[[], T]) -> T:
        """Wait out a restart of the database, for as long as the lease. The token makes a repeat harmless."""
        give_up_at = monotonic() + self._claimed.lease.total_seconds()
        while True:
            try:
                return call()
            except Exception as error:
                if not is_passing(error) or monotonic() > give_up_at:
                    raise
            sleep(0.2)

    def _complete(self, result: Any) -> None:
        """Never raises: a result that cannot be stored is a failure of the task."""
        try:
            self._insist(lambda: self._client.complete(self._claimed, result, self.cost))
            self._is_charged = True
        except Exception as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        """Never raises: what cannot be recorded is logged."""
        try:
            try:
                outcome = self._insist(lambda: self._client.fail(self._claimed, error, cost=self.cost))
                self._is_charged = True
            except Exception as refusal:
                if is_passing(refusal) or isinstance(refusal, LeaseLost):
                    raise
                # An unknown class, a bad cost, or a character that the database's encoding lacks.
                text = f"{describe(error)['message']} (its details were refused: {refusal})"
                outcome = self._client.fail(self._claimed, text.encode("ascii", "backslashreplace").decode())
        except LeaseLost:
            self._is_lost = True
            log.warning("task %s: the lease was lost, so this attempt's outcome is dropped", self.task_id)
        except Exception as cause:
            # No traceback, which would print the handler's error with its secrets.
            log.error("task %s: could not record %s: %s", self.task_id, type(error).__name__, cause)
        else:
            # Not the message, which may hold secrets until the database has masked it.
            kind = type(error).__name__
            log.warning("task %s failed with %s (%s): %s", self.task_id, kind, outcome.class_, outcome.state)
