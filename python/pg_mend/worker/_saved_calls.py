"""Answers the calls that earlier attempts have settled, so that a resume need not ask about each."""

from collections import Counter, defaultdict
from hashlib import sha256
from typing import Any

from ..rows import Row
from ._branches import Call


class SavedCalls:
    """The rows of `mend.saved_calls`, whose entry in the reference says when one may be used."""

    def __init__(self, rows: list[Row], results: dict[str, Any]) -> None:
        self.replayed = Counter[str]()  # how many of the first calls of each name were answered here
        self._rows = {(row["name"], row["place"]): row for row in rows if row["action"]}
        self._results = results
        self.order = {row["step"]: row["seq"] for row in rows if row["seq"]}  # in which the steps were saved
        self.went_on_to = {row["step"]: row["went_on_to"] for row in rows if row["went_on_to"]}
        self._arguments = defaultdict[str, set[bytes]](set)
        self._last_place = Counter[str]()
        for row in rows:
            self._arguments[row["name"]].add(row["arguments"])
            self._last_place[row["name"]] = max(self._last_place[row["name"]], row["place"])

    def answer(self, call: Call) -> Row | None:
        """What `mend.start_step` would say, or None if it has to be asked."""
        name, place = call.name, call.place
        digest, row = _digest(call), self._rows.get((name, place))
        if not row or place != self.replayed[name] + 1:
            return None
        if digest in self._arguments[name] if row["varies"] else digest != row["arguments"]:
            return None
        if row["action"] != "raise" and row["step"] not in self._results:  # it was saved after the claim
            return None
        self.replayed[name] = place
        return row | {"result": row["error"] if row["action"] == "raise" else self._results[row["step"]]}

    def has_name(self, name: str) -> bool:
        return name in self._last_place

    def was_retried_at_once(self, answer: Row) -> bool:
        """Whether the handler did nothing about this saved error but to call again, until that succeeded."""
        retry = self._rows.get((answer["name"], answer["place"] + 1), {})
        return bool(answer["went_on_to"] == answer["step"] == retry.get("step"))

    def would_go_by_position(self, call: Call) -> bool:
        return call.place <= self._last_place[call.name] and _digest(call) not in self._arguments[call.name]


def _digest(call: Call) -> bytes:
    return sha256(call.arguments.encode()).digest()
