"""The worker: runs the user's Python code for tasks that it leases through the client.

`Worker` claims tasks and calls a handler for each, and `Run` yields the items of a sweep to the user's own
loop. Both renew leases, record steps and report outcomes, so this part has the threads, the event loop and
the signal handlers. What happens to a task after a failure is still decided in SQL.
"""

from ._runs import Item, Run
from ._task import Task
from ._worker import Worker

__all__ = ["Item", "Run", "Task", "Worker"]
