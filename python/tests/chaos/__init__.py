"""Runs work through every door while pg_mend is upgraded, processes are killed and servers fail.

The run begins on the newest release, and the working tree is installed halfway. A call to pg_mend that is
under way then may fail once, and is repeated. A write to the application's own tables may never fail.

Clients write what the database has acknowledged to a ledger, a file outside it. At the end the ledger is
compared with the surviving server. The exit status is 1 if any verdict is violated.

The seed fixes the order of the faults; where they strike is up to the scheduler.

`python -m chaos.orders` is a second run, which interrupts a worker between any two of its statements.
`python -m chaos.generated` is a third, which does so to handlers that are written from a seed.
"""
