"""What goes wrong in each scenario, and its bounds on default settings and with a breaker or limit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from bench.drill.doors import Attached, Claim, Door, Sweep, Watched
from bench.drill.simulator import Figures, Play, Plot
from bench.drill.world import ALLOWANCES, BUG, HOUR, MINUTE, UNAVAILABLE, Allowance, Error, Job
from harness import Database

BATCHES = (10, 1, 50)
EVERY_DOOR = (Claim, Attached, Watched, Sweep)


@dataclass(frozen=True)
class Trial:
    """Nine seeds in a row pair every batch size with every kind of allowance, and three meet each once."""

    door: type[Door]
    size: int
    seed: int

    @property
    def batch(self) -> int:
        return BATCHES[self.seed % 3]

    def allowance(self, per_minute: int, rng: Random) -> Allowance:
        return ALLOWANCES[(self.seed + self.seed // 3) % 3](per_minute, rng.uniform(0, MINUTE))


@dataclass(frozen=True)
class Scenario:
    title: str
    plot: Callable[[Trial, Random], Plot]
    bounds: Callable[[Trial, Figures], dict[str, bool]]
    # The first is for the tests, and the drill's seeds take turns at the others.
    sizes: tuple[int, ...]
    doors: tuple[type[Door], ...] = EVERY_DOOR
    guard: str = "set_breaker('q')"
    default_bounds: Callable[[Trial, Figures], dict[str, bool]] = lambda _, f: _all_succeed(f)

    def play(self, db: Database, trial: Trial, *, guarded: bool = True) -> Figures:
        rng = Random(trial.seed)
        db.freeze_clock()
        with db.connect() as conn:
            conn.execute("select setseed(%s)", [rng.random()])
            door = trial.door(conn)
            door.open()
            if guarded:
                conn.execute(f"select mend.{self.guard}")
            return Play(conn, door, self.plot(trial, rng), trial.batch).run(awaits_healing=not guarded)

    def broken_bounds(self, trial: Trial, figures: Figures, *, guarded: bool = True) -> list[str]:
        bounds = self.bounds if guarded else self.default_bounds
        return [bound for bound, holds in bounds(trial, figures).items() if not holds]


def _backlog(size: int) -> list[Job]:
    return [Job() for _ in range(size)]


def _arrivals(size: int, span: float, rng: Random) -> list[float]:
    """In bursts, 40 seconds apart."""
    return sorted(rng.randrange(0, int(span), 40) for _ in range(size))


def _half_to_come(size: int, rng: Random) -> list[Job]:
    return _backlog(size // 2) + [Job(at) for at in _arrivals(size // 2, HOUR, rng)]


def _one_pair(f: Figures) -> bool:
    return [kind for kind, _ in f.alerts] == ["breaker_opened", "breaker_closed"]


def _few_die(f: Figures) -> dict[str, bool]:
    return {"under 5% die": f.dead < f.tasks / 20, "the rest are done": f.drained < math.inf}


def _none_lost(f: Figures) -> dict[str, bool]:
    return {"no dead letter": f.dead == 0, "all are done": f.drained < math.inf}


def _all_succeed(f: Figures) -> dict[str, bool]:
    return {"all succeed": f.dead == 0 and f.drained < math.inf}


def _at_most_four_stay_dead(_: Trial, f: Figures) -> dict[str, bool]:
    """Where tasks die a few at a time, the last may be too few to look like an outage."""
    return {"fewer than five stay dead": f.dead < 5, "the rest are done": f.drained < math.inf}


def _down_for(span: int) -> Callable[[Trial, Random], Plot]:
    def plot(t: Trial, rng: Random) -> Plot:
        returns = span + rng.uniform(0, MINUTE)
        ends = span + 30 * MINUTE
        return Plot(_backlog(t.size), lambda now, _: UNAVAILABLE if now < returns else None, ends, returns)

    return plot


def _heals_after(span: int) -> Callable[[Trial, Figures], dict[str, bool]]:
    # The tasks' own attempts take up to ten minutes of the outage.
    hours = (span - 10 * MINUTE) / HOUR
    return lambda _, f: (
        _all_succeed(f)
        | {
            "under 20 calls an hour after the tasks' own attempts": f.failed_revivals < 20 * hours,
            "done within 75 minutes of its return": f.drained <= 75 * MINUTE,
        }
    )


def _down_bounds(t: Trial, f: Figures) -> dict[str, bool]:
    return _none_lost(f) | {
        "one pair of alerts": _one_pair(f),
        "at most 40 wasted calls besides the first batch": f.failed_calls <= 40 + t.batch,
        "done within 5 minutes of its return": f.drained <= 5 * MINUTE,
    }


def _weak(t: Trial, rng: Random) -> Plot:
    returns, allowance = 10 * MINUTE + rng.uniform(0, MINUTE), t.allowance(50, rng)
    return Plot(
        _backlog(t.size),
        lambda now, _: UNAVAILABLE if now < returns or allowance(now) else None,
        2 * HOUR,
        returns,
    )


def _weak_bounds(t: Trial, f: Figures) -> dict[str, bool]:
    return _few_die(f) | {"drained in 1.5 x the time at 50 a minute": f.drained <= 1.5 * t.size / 50 * MINUTE}


def _weak_default_bounds(_: Trial, f: Figures) -> dict[str, bool]:
    return _all_succeed(f) | {
        "never offered twice what it can take": f.peak < 100,
        "under a tenth of the tasks fail again": f.failed_revivals < f.tasks / 10,
    }


def _flaky(t: Trial, rng: Random) -> Plot:
    jobs = _half_to_come(t.size, rng)
    return Plot(
        jobs, lambda now, _: UNAVAILABLE if now < HOUR and rng.random() < 0.7 else None, 2 * HOUR, HOUR
    )


def _flaky_bounds(_: Trial, f: Figures) -> dict[str, bool]:
    return _few_die(f) | {"at most 4 alerts": len(f.alerts) <= 4}


def _flapping(t: Trial, rng: Random) -> Plot:
    def provider(now: float, _: Job) -> Error | None:
        return UNAVAILABLE if now < HOUR and now % (6 * MINUTE) < 3 * MINUTE else None

    return Plot(_half_to_come(t.size, rng), provider, 2 * HOUR, 57 * MINUTE)


def _flapping_bounds(_: Trial, f: Figures) -> dict[str, bool]:
    is_prompt = bool(f.alerts) and 0 < f.alerts[-1][1] - f.last_failure <= 10 * MINUTE
    return _few_die(f) | {
        "one pair of alerts": _one_pair(f),
        "the second within 10 minutes of the last failure": is_prompt,
    }


def _only_bystanders(error: Error, until: float) -> Callable[[float, Job], Error | None]:
    return lambda now, job: None if job.is_bystander or now >= until else error


def _orgs(t: Trial, rng: Random) -> Plot:
    """The five have half of the work, and it is at the head of the queue."""
    jobs = [Job(org=f"org{rng.randrange(5)}") for _ in range(t.size // 2)]
    for at in _arrivals(t.size // 2, 30 * MINUTE, rng):
        org = rng.randrange(40)
        stumbles = not t.door.holds_first_calls and rng.random() < 0.1
        jobs.append(Job(at, f"org{org}", is_bystander=org >= 5, stumbles=stumbles))
    return Plot(jobs, _only_bystanders(UNAVAILABLE, 30 * MINUTE), HOUR, 30 * MINUTE)


def _one_org(t: Trial, _: Random) -> Plot:
    jobs = [Job(org="down") for _ in range(t.size)]
    stumbles = not t.door.holds_first_calls
    jobs += [Job(org="up", is_bystander=True, stumbles=stumbles) for _ in range(20)]
    return Plot(jobs, _only_bystanders(UNAVAILABLE, 30 * MINUTE), HOUR, 30 * MINUTE)


def _others_wait(minutes: int) -> Callable[[Trial, Figures], dict[str, bool]]:
    return lambda _, f: (
        _none_lost(f) | {f"the others wait at most {minutes} min": f.waited <= minutes * MINUTE}
    )


def _others_go_on(_: Trial, f: Figures) -> dict[str, bool]:
    return _all_succeed(f) | {"the others wait at most a minute": f.waited <= MINUTE}


def _kinds(t: Trial, rng: Random) -> Plot:
    jobs = [Job(kind="mail") for _ in range(t.size)]
    for minute in range(30):
        jobs.append(Job((minute + rng.random()) * MINUTE, kind="thumbnail", is_bystander=True, stumbles=True))
    return Plot(jobs, _only_bystanders(UNAVAILABLE, 30 * MINUTE), HOUR, 30 * MINUTE)


def _kinds_bounds(_: Trial, f: Figures) -> dict[str, bool]:
    return _none_lost(f) | {
        "thumbnails are not held": f.waited <= 1,
        "mail stays held": f.failed_calls <= 40,
        "one pair of alerts": _one_pair(f),
    }


def _bugs(t: Trial, _: Random) -> Plot:
    stumbles = not t.door.holds_first_calls
    jobs = _backlog(t.size) + [Job(is_bystander=True, stumbles=stumbles) for _ in range(20)]
    return Plot(jobs, _only_bystanders(BUG, math.inf), 2 * HOUR)


def _bugs_bounds(t: Trial, f: Figures) -> dict[str, bool]:
    return {
        "the good are served within 30 minutes": f.waited + t.door.lag <= 30 * MINUTE,
        "the buggy die into one incident": (f.incidents, f.dead) == (1, t.size),
    }


def _bugs_default_bounds(t: Trial, f: Figures) -> dict[str, bool]:
    return {"no buggy task is revived": f.failed_revivals == 0, "only the buggy die": f.dead == t.size}


def _bugs_alone(t: Trial, _: Random) -> Plot:
    return Plot(_backlog(t.size), lambda _now, _job: BUG, HOUR)


def _bugs_alone_bounds(t: Trial, f: Figures) -> dict[str, bool]:
    return {
        "one incident, within an hour": f.incidents == 1 and f.first_incident <= HOUR,
        "no more than a call a minute": f.calls <= t.size + 60,
    }


def _throttled(t: Trial, rng: Random) -> Plot:
    allowance = t.allowance(100, rng)

    def provider(now: float, _: Job) -> Error | None:
        wait = allowance(now)
        return Error("429 Too Many Requests", math.ceil(wait)) if wait else None

    return Plot(_backlog(t.size), provider, HOUR)


def _throttled_bounds(_: Trial, f: Figures) -> dict[str, bool]:
    return _none_lost(f) | {
        "under a tenth of calls are refused": f.failed_calls < f.calls / 10,
        "no attempt is spent": f.attempts_spent == 0,
    }


def _limited_bounds(t: Trial, f: Figures) -> dict[str, bool]:
    return _throttled_bounds(t, f) | {"no call is refused": f.failed_calls == 0}


# A run is for one org, a table has no Retry-After, and only `watch` tells kinds of job apart.
_WITH_ORGS = (Claim, Attached, Watched)
_ORGS = Scenario(
    "5 of 40 orgs are down",
    _orgs,
    _others_wait(5),
    (120, 400, 1000),
    _WITH_ORGS,
    default_bounds=_others_go_on,
)
_THROTTLED = Scenario(
    "100 a minute, then 429", _throttled, _throttled_bounds, (400, 1000, 2000), (Claim, Sweep)
)

SCENARIOS = {
    "down": Scenario(
        "Down for 30 minutes",
        _down_for(30 * MINUTE),
        _down_bounds,
        (100, 10_000, 300, 1000),
        default_bounds=_heals_after(30 * MINUTE),
    ),
    "long": Scenario(
        "Down for 6 hours",
        _down_for(6 * HOUR),
        lambda _, f: _none_lost(f),
        (30, 1000),
        (Claim, Watched),
        default_bounds=_heals_after(6 * HOUR),
    ),
    "weak": Scenario(
        "Comes back at 50 a minute",
        _weak,
        _weak_bounds,
        (300, 1000, 500),
        default_bounds=_weak_default_bounds,
    ),
    "flaky": Scenario(
        "70% fail for an hour",
        _flaky,
        _flaky_bounds,
        (120, 1000, 300),
        default_bounds=_at_most_four_stay_dead,
    ),
    "flapping": Scenario(
        "Down 3 minutes in 6, for an hour",
        _flapping,
        _flapping_bounds,
        (500, 1000, 2000),
        default_bounds=_at_most_four_stay_dead,
    ),
    "orgs": _ORGS,
    "per_org": replace(
        _ORGS,
        title=f"{_ORGS.title}, `per => 'org'`",
        bounds=_others_wait(1),
        guard="set_breaker('q', per => 'org')",
    ),
    "one_org": Scenario(
        "One org is down, ahead of another",
        _one_org,
        _others_wait(5),
        (50, 200),
        _WITH_ORGS,
        default_bounds=_others_go_on,
    ),
    "kinds": Scenario(
        "One kind of job is down",
        _kinds,
        _kinds_bounds,
        (50, 200, 1000),
        (Watched,),
        default_bounds=_others_go_on,
    ),
    "bugs": Scenario(
        "Buggy tasks ahead of 20 good",
        _bugs,
        _bugs_bounds,
        (100, 100, 30),
        default_bounds=_bugs_default_bounds,
    ),
    "bugs_alone": Scenario(
        "Five buggy tasks alone", _bugs_alone, _bugs_alone_bounds, (5, 5), default_bounds=_bugs_default_bounds
    ),
    "throttled": _THROTTLED,
    "limited": replace(
        _THROTTLED,
        title=f"{_THROTTLED.title}, `set_limit`",
        bounds=_limited_bounds,
        guard="set_limit('q', rate => 100, period => '1 minute')",
    ),
}
