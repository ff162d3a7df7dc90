"""The command: sets up the lab, strikes, and reports."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.table import Table

import chaos
import harness
from chaos.lab import Lab, synchronous_standby
from chaos.ledger import Ledger
from chaos.verdicts import Judge, Verdict
from chaos.workload import SCHEMA, SINGLES, Workload
from installations import new_database
from releases import RELEASES


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "chaos", description=chaos.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tasks", type=int, default=100_000, help="not counting undo tasks and alerts")
    parser.add_argument("--events", type=int, default=10, help=f"tasks done in bulk for {SINGLES} others")
    parser.add_argument("--faults", type=int, default=200, help="with the upgrade, crashes and promotion")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=60, help="seconds without progress that mean stuck")
    parser.add_argument("--sabotage", type=Path, help="SQL to run after the upgrade, to see a verdict fail")
    options = parser.parse_args()
    size = SINGLES + options.events
    if options.events < 0 or not 4 <= options.faults <= options.tasks // size:
        parser.error(f"--events must be 0 or more, and --faults from 4 to one for every {size} tasks")
    return options


def strike(lab: Lab, count: int, patience: float) -> Counter[str]:
    """Each fault has a share of the work, and strikes when about half of that has been tried."""
    started, faults = time.monotonic(), lab.plan(count)
    batches, allowed, tried = lab.shared.workload.batches, lab.shared.batches_allowed, lab.ledger.tried
    for n, fault in enumerate(faults, 1):
        allowed.value = max(allowed.value, batches * n // count)
        # The slack is for tasks whose only ledger entry was cut off by an earlier fault.
        target = lab.shared.workload.tasks * (n - 0.5) / count * 0.98
        lab.wait(lambda goal=target: len(tried) >= goal, patience, 0.01)
        fault()
        if n % 10 == 0:
            elapsed = time.monotonic() - started
            print(f"{elapsed:.0f} s: {len(tried):,} tasks tried, {n} faults", file=sys.stderr)
    lab.wait(lab.is_settled, patience, 0.25)
    return Counter(sorted(fault.__name__.replace("_", " ") for fault in faults))


def report(verdicts: list[Verdict], happenings: dict[str, int]) -> None:
    events = Table("What happened", "Times")
    for what, times in happenings.items():
        events.add_row(what, f"{times:,}")
    results = Table("Promise", "Checked", "Violations", "Verdict")
    for promise, checked, violations in verdicts:
        results.add_row(
            promise, f"{checked:,}", f"{len(violations):,}", "VIOLATED" if violations else "holds"
        )
    Console(width=100).print(events, results)
    for verdict in verdicts:
        for violation in verdict.violations[:3]:
            print(f"{verdict.promise}: {violation}")


def main() -> int:
    options = parse_options()
    batches = -(-options.tasks // (SINGLES + options.events))
    workload = Workload(batches, options.events)
    sabotage = options.sabotage.read_text(encoding="utf-8") if options.sabotage else ""

    started = time.monotonic()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        ledger = Ledger(folder / "ledger")
        db = new_database(
            cleanup.enter_context(harness.server()), "plain", RELEASES[-1].unpack(folder / "old")
        )
        db.execute(SCHEMA)
        lab = Lab(
            db, cleanup.enter_context(synchronous_standby(db)), ledger, workload, options.seed, sabotage
        )
        try:
            faults = strike(lab, options.faults, options.patience)
        finally:
            lab.close()
        judge = Judge(ledger, lab.db, workload)

    verdicts = judge.verdicts()
    report(verdicts, {**faults, **judge.happenings()})
    old, new, began, ended = judge.entries["upgraded"][0].detail
    print(f"Upgraded from {old} to {new} in {ended - began:.1f} s")
    print(f"{workload.tasks:,} tasks in {time.monotonic() - started:.0f} s, seed {options.seed}")
    return int(any(verdict.violations for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
