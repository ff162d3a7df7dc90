"""The command pg-mend: each subcommand is a few lines over a SQL function or view.

`_main` has the subcommands that install pg_mend and keep it running, `_diagnose` those that only read, and
`_operate` those that change tasks, incidents and queues. Only this part imports Typer, Rich and Apprise, so
an application that imports pg_mend does not load them.
"""

from ._main import app, main

__all__ = ["app", "main"]
