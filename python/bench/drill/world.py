"""The jobs of a drill, and the ways in which a provider says no. Times are seconds from the start."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

MINUTE = 60
HOUR = 3600


@dataclass
class Job:
    arrives: float = 0
    org: str | None = None
    kind: str | None = None
    # Nothing lasting is wrong with it, so it should not wait for the others' trouble.
    is_bystander: bool = False
    # Its first call fails. Only so does pg_mend come to know a healthy row of a table.
    stumbles: bool = False
    calls: int = 0
    done_at: float | None = None


@dataclass(frozen=True)
class Error:
    message: str
    retry_after: int | None = None


UNAVAILABLE = Error("503 Server Error: Service Unavailable for url: https://api.example.com/orders")
TIMEOUT = Error("Read timed out")
BUG = Error("KeyError: 'customer'")

Provider = Callable[[float, Job], Error | None]
# Takes a call and returns 0, or refuses it and returns how long until there is room.
Allowance = Callable[[float], float]


def fixed_window(per_minute: int, phase: float) -> Allowance:
    used: dict[float, int] = {}

    def take(now: float) -> float:
        window, elapsed = divmod(now + phase, MINUTE)
        used[window] = used.get(window, 0) + 1
        return 0 if used[window] <= per_minute else MINUTE - elapsed

    return take


def sliding_window(per_minute: int, _phase: float) -> Allowance:
    served = deque([-math.inf], maxlen=per_minute)

    def take(now: float) -> float:
        wait = round(served[0] + MINUTE - now, 6)
        if len(served) == per_minute and wait > 0:
            return wait
        served.append(now)
        return 0

    return take


def token_bucket(per_minute: int, _phase: float) -> Allowance:
    refill = MINUTE / per_minute
    full_at = 0.0

    def take(now: float) -> float:
        nonlocal full_at
        wait = round(full_at + refill - MINUTE - now, 6)
        if wait > 0:
            return wait
        full_at = max(full_at, now) + refill
        return 0

    return take


ALLOWANCES = (fixed_window, sliding_window, token_bucket)
