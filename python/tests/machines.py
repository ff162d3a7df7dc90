"""What the state machines share.

PG_MEND_MODEL_EXAMPLES sets how many histories to try, and PG_MEND_MODEL_SEED which.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test

from races import Caller

EXAMPLES = int(os.environ.get("PG_MEND_MODEL_EXAMPLES", 15))
SEED = int(os.environ.get("PG_MEND_MODEL_SEED", 1))


def newest(items: list, age: int) -> Any:
    return items[-1 - age % len(items)]


def explore(
    machine: Callable[[], RuleBasedStateMachine], examples: int, phases: list[Phase], steps: int = 50
) -> None:
    run_state_machine_as_test(
        seed(SEED)(machine),
        settings=settings(
            max_examples=examples,
            stateful_step_count=steps,
            phases=phases,
            deadline=None,
            database=None,
            derandomize=False,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )


def sabotage(me: Caller, function: str, pattern: str, replacement: str) -> None:
    source = me.value("select pg_get_functiondef(%s::regproc)", function)
    broken, changes = re.subn(pattern, replacement, source)
    assert changes == 1, f"{function} no longer has {pattern!r} to break"
    me.run(broken)
