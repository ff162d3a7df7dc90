"""`make drill`, with fewer tasks and one door and seed for each scenario."""

from dataclasses import replace

import pytest

from bench.drill.doors import Attached, Claim, Door, Sweep, Watched
from bench.drill.scenarios import SCENARIOS, Trial
from bench.drill.world import ALLOWANCES
from harness import Database

PLAYS: dict[str, tuple[type[Door], int]] = {
    "down": (Sweep, 0),
    "long": (Claim, 0),
    "weak": (Watched, 0),
    "flaky": (Attached, 2),
    "flapping": (Watched, 2),
    "orgs": (Claim, 0),
    "per_org": (Attached, 2),
    "one_org": (Claim, 1),
    "kinds": (Watched, 0),
    "bugs": (Claim, 0),
    "bugs_alone": (Claim, 0),
    "throttled": (Claim, 6),
    "limited": (Sweep, 2),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in ("down", "kinds") else pytest.mark.slow) for name in SCENARIOS],
)
def test_a_scenario_stays_within_its_bounds(db: Database, name: str) -> None:
    scenario, (door, seed) = SCENARIOS[name], PLAYS[name]
    trial = Trial(door, scenario.sizes[0], seed)
    figures = scenario.play(db, trial)
    assert scenario.broken_bounds(trial, figures) == [], figures


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in ("down", "kinds") else pytest.mark.slow) for name in SCENARIOS],
)
def test_a_scenario_stays_within_its_bounds_on_default_settings(db: Database, name: str) -> None:
    scenario, (door, seed) = SCENARIOS[name], PLAYS[name]
    trial = Trial(door, scenario.sizes[0], seed)
    figures = scenario.play(db, trial, guarded=False)
    assert scenario.broken_bounds(trial, figures, guarded=False) == [], figures


@pytest.mark.slow
def test_the_drill_notices_an_outage_that_does_not_heal(db: Database) -> None:
    scenario = replace(SCENARIOS["down"], guard="set_auto_redrive('q', enabled => false)")
    trial = Trial(Claim, 30, seed=0)
    assert scenario.broken_bounds(trial, scenario.play(db, trial), guarded=False) == ["all succeed"]


@pytest.mark.slow
def test_the_drill_notices_a_breaker_that_never_opens(db: Database) -> None:
    scenario = replace(SCENARIOS["down"], guard="set_breaker('q', failures => 1000, min_calls => 1000)")
    trial = Trial(Claim, 30, seed=0)
    assert scenario.broken_bounds(trial, scenario.play(db, trial)) == [
        "no dead letter",
        "one pair of alerts",
        "at most 40 wasted calls besides the first batch",
    ]


def test_a_provider_says_truly_when_it_will_have_room() -> None:
    for allowance in ALLOWANCES:
        take = allowance(3, 10)
        assert [take(0), take(0), take(0)] == [0, 0, 0]
        wait = take(0)
        assert take(wait - 1) == 1
        assert take(wait) == 0
