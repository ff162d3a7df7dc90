"""Runs the measures named, or all of them, and prints Markdown. Progress goes to standard error."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import psycopg

from bench import peers, report
from bench.lab import SETTINGS, InvalidTrial, Lab, open_lab
from bench.measures import (
    at_rest,
    attach,
    cycles,
    dashboard,
    errors,
    growth,
    history,
    holds,
    interfaces,
    large_tables,
    soak,
    sweep,
    upgrade,
    watch,
    web,
    worker,
)

MEASURES: dict[str, Callable[[Lab], Iterator[report.Row]]] = {
    "worker": worker.measure,
    "steps": worker.steps,
    "memory": worker.memory,
    "exchange": cycles.exchange,
    "separate": cycles.separate,
    "cycles": cycles.beside_peers,
    "breaker": cycles.breaker,
    "guards": cycles.guards,
    "interfaces": interfaces.measure,
    "holds": holds.measure,
    "snapshot": cycles.snapshot,
    "errors": errors.measure,
    "large_tables": large_tables.measure,
    **{f"growth_{name}": partial(growth.along, name) for name in growth.DIMENSIONS},
    "at_rest": at_rest.measure,
    "soak": soak.measure,
    "capture": attach.capture,
    "watch_writes": watch.writes,
    "watch_idle": watch.idle,
    "watch_storm": watch.storm,
    "watch_requeue": watch.requeue,
    "sweep": sweep.measure,
    "dashboard": dashboard.measure,
    "web": web.measure,
    "history": history.measure,
    "upgrade": upgrade.measure,
}
GROUPS = {
    "targets": ["worker", "exchange", "separate", "breaker", "watch_storm"],
    "growth": [f"growth_{name}" for name in growth.DIMENSIONS],
    "watch": ["watch_writes", "watch_idle", "watch_storm", "watch_requeue"],
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join([*MEASURES, *GROUPS]))
    parser.add_argument("--rounds", type=int, default=3, help="trials of each side (%(default)s)")
    parser.add_argument("--seconds", type=int, default=2, help="length of a timed trial (%(default)s)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes (%(default)s)")
    parser.add_argument("--quick", action="store_true", help="one round, one second, scale 0.02")
    parser.add_argument("--synchronous-commit", action="store_true", help="commits wait for the disk")
    options = parser.parse_intermixed_args()
    if options.quick:
        options.rounds, options.seconds, options.scale = 1, 1, 0.02
    if min(options.rounds, options.seconds, options.scale) <= 0:
        parser.error("--rounds, --seconds and --scale must be above 0")
    names = [name for word in options.names or MEASURES for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"no measure {', '.join(unknown)}; choose from {', '.join([*MEASURES, *GROUPS])}")

    status = 0
    settings = SETTINGS | ({"synchronous_commit": "on"} if options.synchronous_commit else {})
    with open_lab(options.rounds, options.seconds, options.scale, settings) as lab:
        said = ", ".join(f"`{name} = {setting}`" for name, setting in settings.items())
        print(f"{report.hardware()}. {lab.cluster.run('postgres', '--version').strip()}: {said}.")
        print(f"Peers: {', '.join(peers.versions())}.")
        print(f"Interleaved rounds: {lab.rounds}. Timed trials: {lab.seconds} s. Scale: {lab.scale:g}.")
        print(
            "Figures are medians, ± half the range. A ratio is pg_mend's figure over the other.", flush=True
        )
        for name in names:
            started = time.monotonic()
            try:
                rows = list(MEASURES[name](lab))
            except (InvalidTrial, psycopg.Error) as error:
                print(f"{name} has no figure: {error}", file=sys.stderr)
                status = 1
            else:
                cells = [row.cells() for row in rows]
                print(f"\n### {name}\n\n{report.table(report.HEADINGS, cells)}", flush=True)
                status |= any(row.is_broken() for row in rows)
                print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
