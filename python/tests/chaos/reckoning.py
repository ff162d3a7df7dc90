"""The verdict on a generated handler, from the payment service's ledger and pg_mend's public views."""

from dataclasses import dataclass
from typing import NamedTuple

from chaos.handlers import Case, has_undo
from chaos.payments import Entry


class Violation(NamedTuple):
    kind: str
    effect: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.effect} ({self.detail})"


@dataclass(frozen=True)
class Accounts:
    """What is known once a task has come to rest."""

    state: str
    # Whether the handler that got to its end was the deployed one, or None if none did.
    finished_by: bool | None
    has_incident: bool
    ledger: list[Entry]
    # The effects that an undisturbed worker asked for again while it was still waiting for them.
    overlaps: list[str]
    # The effects that were last asked for under the key of another.
    mistaken: set[str]
    # The idempotency keys that open incidents name.
    keys_in_doubt: set[str]
    # The entries that are saved steps of a task that an open incident holds up.
    ids_in_incidents: set[int]

    @property
    def outcome(self) -> str:
        ending = self.state if self.finished_by is None else "succeeded"
        return ending + (", with an open incident" if self.has_incident else "")


def violations(case: Case, accounts: Accounts) -> list[Violation]:
    found = [Violation("restarted", effect, "while its step was running") for effect in accounts.overlaps]
    found += [
        Violation("refunded again", entry.effect, f"{entry.refunds} times")
        for entry in accounts.ledger
        if entry.refunds > 1
    ]
    standing = [entry for entry in accounts.ledger if not entry.refunds]
    # A person has been asked to look up the others, and to undo them.
    certain = [entry for entry in standing if entry.key not in accounts.keys_in_doubt]

    for block in case.blocks:
        for choice in *block.needs, *((effect,) for effect in block.allows):
            had = [entry for entry in certain if entry.effect in choice]
            if len(had) > 1:
                kind = "doubled" if len({entry.effect for entry in had}) == 1 else "both ways"
                answers = ", ".join(entry.answer for entry in had)
                found.append(Violation(kind, " and ".join(choice), f"answered {answers}"))

    if accounts.finished_by is not None:
        found += [Violation("mistaken", effect, "it got another's receipt") for effect in accounts.mistaken]
        return found + [
            Violation("skipped", " or ".join(choice), "the handler got to its end")
            for block in case.version(accounts.finished_by)
            for choice in block.needs
            if not any(entry.effect in choice for entry in standing)
        ]

    if accounts.state != "cancelled" and not accounts.has_incident:
        found.append(Violation("unfinished", "", f"the task is {accounts.state}, and nobody is told"))
    return found + [
        Violation("forgotten", entry.effect, f"answered {entry.answer}, and the task is {accounts.state}")
        for entry in certain
        if has_undo(entry.effect) and entry.id not in accounts.ids_in_incidents
    ]
