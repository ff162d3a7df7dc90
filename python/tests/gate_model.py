"""What gates must never allow, in plain Python. It never sees the database. Times are whole minutes."""

from dataclasses import dataclass, field

LEASE = 5
PERIOD = 3
STEP = "call"


@dataclass(eq=False)
class Lease:
    task_id: int
    token: int
    org: str
    ends_at: int
    step: str | None = None


@dataclass
class Limit:
    step: str | None
    per: str | None
    concurrency: int | None
    rate: int | None
    starts: list[tuple[int, str]] = field(default_factory=list)

    def is_shared(self, org: str, other: str) -> bool:
        return not self.per or org == other


class Gates:
    """It is told of each start, and objects to any that should have been held."""

    def __init__(self) -> None:
        self.now = 0
        self.limits: dict[str, Limit] = {}
        self.paused: set[str | None] = set()
        self.leases: list[Lease] = []

    def advance(self, minutes: int) -> None:
        self.now += minutes
        self.leases = [lease for lease in self.leases if lease.ends_at > self.now]

    def start(self, task_id: int, token: int, org: str) -> Lease:
        assert not self.paused & {None, org}, "a task passed a pause"
        assert task_id not in [lease.task_id for lease in self.leases], "a task runs twice"
        self.leases.append(Lease(task_id, token, org, self.now + LEASE))
        self.enter(self.leases[-1], None)
        return self.leases[-1]

    def enter(self, lease: Lease, step: str | None) -> None:
        lease.step = step
        for limit in self.limits.values():
            if limit.step == step:
                limit.starts.append((self.now, lease.org))
                self.check(limit, lease.org)

    def check(self, limit: Limit, org: str) -> None:
        running = sum(
            limit.is_shared(org, other.org) for other in self.leases if limit.step in (None, other.step)
        )
        started = sum(limit.is_shared(org, other) for at, other in limit.starts if at > self.now - PERIOD)
        assert running <= (limit.concurrency or running), "more run at once than a limit allows"
        assert started <= (limit.rate or started), "more started than a limit allows"

    def allowance(self, wanted: int) -> int:
        """How many tasks of one org can be in the step at once, after a long rest."""
        return min(
            [wanted, *(n for limit in self.limits.values() for n in (limit.concurrency, limit.rate) if n)]
        )
