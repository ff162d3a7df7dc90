"""What every system's worker is given to do. Each program takes a Job as JSON, and prints JSON."""

import json
import logging
import random
import sys
import time
from dataclasses import dataclass, field
from typing import Any

STEPS = ["reserve", "charge", "ship"]


@dataclass
class Job:
    dsn: str
    # `nothing`, `raise` or `steps`.
    work: str
    tasks: int
    concurrency: int
    is_async: bool = False
    payload_bytes: int = 100
    # Settings of one system's own.
    options: dict[str, Any] = field(default_factory=dict)
    calls: int = 0
    first_call_at: float = 0

    @classmethod
    def given(cls) -> "Job":
        # PgQueuer would otherwise also print each traceback.
        logging.disable()
        return cls(**json.loads(sys.argv[1]))

    def payload(self) -> dict[str, str]:
        """Random, so that compression does not hide its size."""
        return {"body": random.Random(0).randbytes(self.payload_bytes // 2).hex()}

    def handle(self, task_id: object) -> None:
        self.calls += 1
        self.first_call_at = self.first_call_at or time.time()
        if self.work == "raise":
            send_order(task_id)

    def report(self, **figures: float) -> None:
        print(json.dumps({"calls": self.calls, "first_call_at": self.first_call_at, **figures}))


# An error from an HTTP library is raised several calls below the handler.
def send_order(order_id: object) -> None:
    post(f"https://api.example.com/orders/{order_id}", body={"order": order_id})


def post(url: str, body: object) -> None:
    request("POST", url, headers={"Content-Type": "application/json"}, body=body)


def request(method: str, url: str, **details: object) -> None:
    send({"method": method, "url": url, **details}, timeout=30)


def send(prepared: dict[str, object], timeout: float) -> None:
    read_response({"status": 503, "url": prepared["url"], "elapsed": timeout})


def read_response(response: dict[str, object]) -> None:
    raise_for_status(response["status"], response["url"])


def raise_for_status(status: object, url: object) -> None:
    raise ConnectionError(f"{status} Server Error: Service Unavailable for url: {url}")
