import re
import subprocess

from programs import PG_MEND


def test_the_demo_shows_scan_watch_backoff_recovery_escalation_and_redrive():
    shown = subprocess.check_output([PG_MEND, "demo"], text=True, timeout=120)
    story = [
        "pg-mend scan",
        "29 failed rows, 2 causes",
        "retry => false",
        "is this your worker's WHERE clause",
        "retry_set",
        "Sync contacts: HTTP 503",
        "retry in 2 s",
        "retry in 4 s",
        "Sync contacts: completed",
        "dead letter",
        "to tpm",
        "to council",
        "Render invoice: completed",
        "incident closed",
    ]
    assert re.search(".*".join(story), shown, re.DOTALL), shown
