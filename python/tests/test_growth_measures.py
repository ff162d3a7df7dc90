"""The measures `growth` and `soak` cover what they claim to, and their checks can fail."""

from bench.measures import growth, soak
from bench.measures.growth import Cost
from bench.measures.growth_calls import CALLS, KNOWN, VERBS
from harness import Database


def test_every_public_name_is_measured_or_excused(db: Database) -> None:
    with db.connect() as conn:
        assert growth.unmeasured(conn) == [], "add each to bench/measures/growth_calls.py"
        conn.execute("create view mend.novelty as select 1")
        assert growth.unmeasured(conn) == ["novelty"]


def test_each_call_has_a_name_of_its_own() -> None:
    names = [call.name for call in [*CALLS, *VERBS]]
    assert len(names) == len(set(names))
    assert {name for *_, known in KNOWN for name in known} <= set(names)


def test_a_cost_may_keep_pace_only_with_its_job() -> None:
    usual = Cost(1000, 1000, 100)
    assert growth.excesses(usual, Cost(1200, 1000, 150), is_its_job=False) == []
    assert growth.excesses(usual, Cost(1000, 10_000, 100), is_its_job=False) == ["rows"]
    assert growth.excesses(usual, Cost(10_000, 10_000, 1000), is_its_job=True) == []
    assert growth.excesses(usual, Cost(100_000, 10_000, 10_000), is_its_job=True) == ["pages", "ms"]


def test_a_soak_fails_on_whatever_is_not_level() -> None:
    level, rising = [5.0] * 10, [float(n) for n in range(1, 11)]

    def broken(rows: list[float], sizes: list[float], latency: list[float], done: float = 100) -> list[str]:
        samples = [soak.Sample(*each) for each in zip(rows, sizes, strict=True)]
        return [row.unit for row in soak.verdicts(samples, latency, done, 100) if row.is_broken()]

    assert broken(level, level, level) == []
    assert broken(rising, level, level) == ["rows"]
    assert broken(level, rising, level) == ["MB"]
    assert broken(level, level, rising) == ["ms"]
    assert broken(level, level, level, done=80) == ["a second"]
