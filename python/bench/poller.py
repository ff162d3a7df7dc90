"""Times the work that pg_mend leaves for its poller, such as fingerprints, so that a rate can include it."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from bench.lab import WORKER, require, value
from harness import Database

POLL = "select * from mend.poll()"


@dataclass(frozen=True)
class Polls:
    seconds: float = 0
    did: dict[str, int] = field(default_factory=dict)


@contextmanager
def ready(db: Database, system: str = "pg_mend", *, warm_up: bool = True) -> Iterator[Callable[[], Polls]]:
    """Yield a function that polls until nothing is left. For a peer, it does nothing and takes no time.

    A connection's first poll compiles the poller, which would weigh too much in a trial of a few seconds.
    """
    if system != "pg_mend":
        yield Polls
        return

    def catch_up() -> Polls:
        did: Counter[str] = Counter()
        seconds, left = 0.0, None
        while left != 0:
            started = time.perf_counter()
            said = dict(conn.execute(POLL).fetchall())
            seconds += time.perf_counter() - started
            require(not any(action.startswith("skipped") for action in said), f"a poll did {said}")
            # A poll that takes failures in may leave their fingerprints to the next, and not say so.
            if said.pop("unfinished", None) is None:
                before, left = (
                    left,
                    value(owner, "select count(*) from mend._failure where fingerprint is null"),
                )
                require(left != before, f"the polls leave {left} failures without a fingerprint")
            did.update(said)
        return Polls(seconds, dict(did))

    with db.connect() as owner, db.connect(WORKER) as conn:
        if warm_up:
            conn.execute(POLL)
        yield catch_up
