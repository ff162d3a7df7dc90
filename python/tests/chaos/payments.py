"""A payment service that keeps a ledger, honours idempotency keys, and answers as badly as it is told to.

| Answer | It acts | And says |
|---|---|---|
| `503`, `422` | no, though an earlier call with that key may have | that status |
| `500` | yes | that status |
| `garbage` | yes | 200, with a body that is not JSON |
| `slow` | yes | 200, after time has passed |
"""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Entry:
    id: int
    effect: str
    key: str
    # What the call that made it was answered.
    answer: str
    refunds: int = 0


class Payments:
    """`answers` has the first answers for each effect, and for "refund". All later ones are good."""

    def __init__(self, answers: Mapping[str, Sequence[str]], pass_time: Callable[[], None]) -> None:
        self.ledger: list[Entry] = []
        # Each call that came while the same worker had one with its key under way: the worker and the effect.
        self.overlaps: list[tuple[int, str]] = []
        # The effects whose last call came under another effect's key, and was taken for a repeat of that.
        self.mistaken: set[str] = set()
        self._answers = {effect: iter(listed) for effect, listed in answers.items()}
        self._pass_time = pass_time
        self._entries: dict[str, Entry] = {}
        self._under_way: list[tuple[int, str]] = []
        self._changed = threading.Condition()

    def call(self, key: str, worker: int, effect: str, of: int | None = None) -> tuple[int, str]:
        with self._changed:
            answer = next(self._answers.get(effect, iter([])), "200")
            if (worker, key) in self._under_way:
                self.overlaps.append((worker, effect))
            self.mistaken.discard(effect)
            if answer in ("503", "422"):
                return int(answer), "{}"
            if key not in self._entries:
                self._entries[key] = Entry(len(self.ledger), effect, key, answer)
                if effect == "refund":
                    self.ledger[of].refunds += 1
                else:
                    self.ledger.append(self._entries[key])
            elif self._entries[key].effect != effect:
                self.mistaken.add(effect)
            self._under_way.append((worker, key))
        try:
            if answer == "slow":
                self._pass_time()
        finally:
            with self._changed:
                self._under_way.remove((worker, key))
                self._changed.notify_all()
        receipt = json.dumps({"id": self._entries[key].id})
        return {"500": (500, "{}"), "garbage": (200, "<html>")}.get(answer, (200, receipt))

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._under_way)

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Yield the service's URL."""
        with ThreadingHTTPServer(("127.0.0.1", 0), _Request) as server:
            server.payments = self
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


class _Request(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        # The caller may be killed at any point, also between its headers and its body.
        with suppress(ConnectionError):
            if body := self.rfile.read(int(self.headers["Content-Length"])):
                status, text = self.server.payments.call(self.headers["Idempotency-Key"], **json.loads(body))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass
