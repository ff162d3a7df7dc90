"""One lease on a task: calls that wait out an outage, and the call that ends it."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic, sleep
from typing import Any

from ..client._client import Amount, AsyncClient, Client
from ..client._sync import first_leaf, maybe
from ..errors import LeaseLost, is_passing
from ..report import Cancel, Failure, describe
from ..rows import Claimed, Row, Unreadable
from ._process import log


class Attempt:
    _is_charged = _is_lost = False

    def __init__(self, client: Client | AsyncClient, claimed: Claimed) -> None:
        self.task_id, self.key, self.payload = claimed.task_id, claimed.key, claimed.payload
        self.attempt, self.org, self.site = claimed.attempt, claimed.org, claimed.site
        self.cost: Amount | None = None
        self._client, self._claimed, self._is_async = client, claimed, isinstance(client, AsyncClient)
        self._lease: Row = {"task_id": claimed.task_id, "token": claimed.token}

    async def _call(self, function: str, patience: float = 0, /, **arguments: Any) -> Any:
        rows = await self._insist(partial(self._client.call, function, **self._lease, **arguments), patience)
        return rows[0]

    async def _insist(self, call: Callable[[], Any], patience: float = 0) -> Any:
        """Wait out an outage of the database, for at least the lease. The token makes a repeat harmless."""
        give_up_at = monotonic() + max(self._claimed.lease.total_seconds(), patience)
        while True:
            try:
                return await maybe(call())
            except Exception as error:
                if not is_passing(error) or monotonic() > give_up_at:
                    raise
            await self._nap(0.2)

    async def _nap(self, seconds: float) -> None:
        await maybe((asyncio.sleep if self._is_async else sleep)(seconds))

    async def _fail_if_unreadable(self) -> bool:
        if is_unreadable := isinstance(self.payload, Unreadable):
            await self._fail(Failure("Python cannot parse the JSON of the payload", "permanent"))
        return is_unreadable

    async def _complete(self, result: Any) -> None:
        """Never raises: a result that cannot be stored is a failure of the task."""
        try:
            await self._insist(lambda: self._client.complete(self._claimed, result, self.cost))
            self._is_charged = True
        except Exception as error:
            await self._fail(error)

    async def _fail(self, error: BaseException) -> None:
        """Never raises: what cannot be recorded is logged."""
        try:
            if isinstance(cancel := first_leaf(error), Cancel):
                await self._call("decline", reason=describe(cancel)["message"] if cancel.args else None)
                return
            try:
                outcome = await self._insist(lambda: self._client.fail(self._claimed, error, cost=self.cost))
                self._is_charged = True
            except Exception as refusal:  # of an unknown class, a bad cost or a bad wait
                if is_passing(refusal) or isinstance(refusal, LeaseLost):
                    raise
                text = f"{describe(error)['message']} (its details were refused: {refusal})"
                outcome = await self._insist(lambda: self._client.fail(self._claimed, text))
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
