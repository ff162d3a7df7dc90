"""Plays each outage at each door over several seeds and shows the worst. Exits with 1 if a bound breaks."""

import argparse
import math
import sys

import harness
from bench.drill.scenarios import SCENARIOS, Scenario, Trial
from bench.drill.simulator import Figures
from bench.report import table
from harness import OWNER, SUPERUSER, Database


def _minutes(seconds: float) -> str:
    return "never" if seconds == math.inf else f"{seconds / 60:.1f}"


# Whether each column's plays have the scenario's breaker or limit.
COLUMNS = {"Default settings": False, "With a breaker or limit": True}
FIGURES = "failed calls / dead at the end / alerts / minutes to drain / minutes that others wait"


def _worst(plays: list[Figures]) -> str:
    return " / ".join(
        [
            f"{max(f.failed_calls for f in plays):,}",
            f"{max(f.dead / f.tasks for f in plays):.1%}",
            str(max(len(f.alerts) for f in plays)),
            _minutes(max(f.drained for f in plays)),
            _minutes(max(f.waited for f in plays)),
        ]
    )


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
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--guarded-only", action="store_true", help="skip the plays on default settings")
    only.add_argument("--defaults-only", action="store_true", help="skip the plays with a breaker or limit")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    columns = {
        column: guarded
        for column, guarded in COLUMNS.items()
        if not (options.defaults_only if guarded else options.guarded_only)
    }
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
                row = [scenario.title, door_name]
                for column, guarded in columns.items():
                    plays = [_play(installed, scenario, trial, guarded=guarded) for trial in trials]
                    row.append(_worst(plays))
                    for trial, figures in zip(trials, plays, strict=True):
                        if missed := scenario.broken_bounds(trial, figures, guarded=guarded):
                            play = f"{name}, {door_name}, seed {trial.seed}, {column.lower()}"
                            broken.append(f"{play}: expected {'; '.join(missed)}")
                            print(f"  {broken[-1]}\n    {figures}", file=sys.stderr, flush=True)
                rows.append(row)
                print(*row, sep=" | ", file=sys.stderr, flush=True)

    print(f"The worst of each figure: {FIGURES}.\n")
    print(table(["Scenario", "Door", *columns], rows), *broken, sep="\n")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
