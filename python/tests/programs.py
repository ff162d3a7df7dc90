"""Programs and HTTP servers that tests of the Python package start."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import OWNER, ROOT, Database

EXAMPLES = ROOT / "docs" / "examples"
PG_MEND = Path(sys.executable).with_name("pg-mend")


def environment(db: Database, **more: str) -> dict[str, str]:
    """The PG* variables name `db`, and nothing else of the user's own."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    address = {"PGHOST": str(db.cluster.directory), "PGDATABASE": db.name, "PGUSER": OWNER}
    return kept | address | {"COLUMNS": "160", "no_proxy": "*"} | more


def pg_mend(db: Database, *args: object, stdin: str = "", **variables: str) -> subprocess.CompletedProcess:
    command = [PG_MEND, *map(str, args)]
    env = environment(db, **variables)
    return subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, timeout=60)


@contextmanager
def running(
    db: Database, *command: object, cwd: Path = EXAMPLES, **variables: str
) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=environment(db, **variables), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.server.received.append((self.path, self.rfile.read(int(self.headers["Content-Length"] or 0))))
        status, headers, body = self.server.reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def http_server() -> Iterator[ThreadingHTTPServer]:
    """Answers every request with `reply`, and keeps its path and body in `received`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.received = (200, {}, ""), []
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
