"""Plays each outage at each door over several seeds and shows the worst. Exits with 1 if a bound breaks."""

import argparse
import math
import sys
from collections.abc import Callable

import harness
from bench.drill.scenarios import SCENARIOS, Scenario, Trial
from bench.drill.simulator import Figures
from bench.report import table
from harness import OWNER, SUPERUSER, Database


def _minutes(seconds: float) -> str:
    return "never" if seconds == math.inf else f"{seconds / 60:.1f}"


COLUMNS: dict[str, Callable[[list[Figures]], str]] = {
    "Failed calls": lambda plays: f"{max(f.failed_calls for f in plays):,}",
    "Dead": lambda plays: f"{max(f.dead / f.tasks for f in plays):.1%}",
    "Alerts": lambda plays: str(max(len(f.alerts) for f in plays)),
    "Minutes to drain": lambda plays: _minutes(max(f.drained for f in plays)),
    "Minutes others wait": lambda plays: _minutes(max(f.waited for f in plays)),
}


def _play(installed: Database, scenario: Scenario, trial: Trial, *, guarded: bool) -> Figures:
    server = Database(installed.cluster, "postgres")
    server.execute(f"create database play template {installed.name} owner {OWNER}", SUPERUSER)
    figures = scenario.play(Database(installed.cluster, "play"), trial, guarded=guarded)
    server.execute("drop database play with (force)", SUPERUSER)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(prog="drill", description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="scenario", help=", ".join(SCENARIOS))
    parser.add_argument("--seeds", type=int, default=3, help="how many to play (3)")
    parser.add_argument("--door", choices=["claim", "attached", "watched", "sweep"])
    parser.add_argument("--small", action="store_true", help="at the sizes of the tests")
    parser.add_argument("--guarded-only", action="store_true", help="skip the plays with no breaker")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    rows, broken = [], []
    with harness.server() as cluster:
        installed = harness.create_database(cluster, "installed")
        for name in options.scenarios or SCENARIOS:
            scenario = SCENARIOS[name]
            sizes = scenario.sizes[:1] if options.small else scenario.sizes[1:]
            for door in scenario.doors:
                door_name = door.__name__.lower()
                if options.door not in (None, door_name):
                    continue
                trials = [Trial(door, sizes[seed % len(sizes)], seed) for seed in range(options.seeds)]
                sides = [
                    [_play(installed, scenario, trial, guarded=guarded) for trial in trials]
                    for guarded in ([True] if options.guarded_only else [True, False])
                ]
                rows.append(
                    [scenario.title, door_name, *(" / ".join(map(c, sides)) for c in COLUMNS.values())]
                )
                print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
                for trial, figures in zip(trials, sides[0], strict=True):
                    if missed := scenario.broken_bounds(trial, figures):
                        broken.append(f"{name}, {door_name}, seed {trial.seed}: expected {'; '.join(missed)}")
                        print(f"  {broken[-1]}\n    {figures}", file=sys.stderr, flush=True)

    print("The worst of each figure, with the breaker or limit / without.\n")
    print(table(["Scenario", "Door", *COLUMNS], rows), *broken, sep="\n")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
