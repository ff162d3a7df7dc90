"""Programs and HTTP servers that tests of the Python package start."""

import logging
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import OWNER, ROOT, Database

EXAMPLES = ROOT / "docs" / "examples"
PG_MEND = Path(sys.executable).with_name("pg-mend")
# Importing its libraries is most of what a run of the command costs, and the tests make hundreds.
_WARM = multiprocessing.get_context("forkserver")
_WARM.set_forkserver_preload(
    ["__main__", "psycopg", "typer", "rich.live", "rich.table", "apprise", "pg_mend"]
)


def environment(db: Database, **more: str) -> dict[str, str]:
    """The PG* variables name `db`, and nothing else of the user's own."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    address = {"PGHOST": str(db.cluster.directory), "PGDATABASE": db.name, "PGUSER": OWNER}
    return kept | address | {"COLUMNS": "160", "no_proxy": "*"} | more


def pg_mend(db: Database, *args: object, stdin: str = "", **variables: str) -> subprocess.CompletedProcess:
    command = [PG_MEND, *map(str, args)]
    env = environment(db, **variables)
    # Any other variable may be one that the interpreter or a library reads as it starts.
    if not all(name.startswith(("PG", "COLUMNS")) for name in variables):
        return subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, timeout=60)

    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin)
        process = _WARM.Process(target=_be_the_command, args=[command, env, streams])
        process.start()
        process.join(60)
        process.kill()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, *(s.read_text() for s in streams[1:]))


def _be_the_command(command: list[object], env: dict[str, str], streams: list[Path]) -> None:
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    sys.argv = list(map(str, command))
    runpy.run_path(sys.argv[0], run_name="__main__")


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


@contextmanager
def forked(
    main: Callable[[], object], output: Path, env: dict[str, str]
) -> Iterator[multiprocessing.process.BaseProcess]:
    """A process that need not import again what this one has. It runs in the folder of `output`."""

    def child() -> None:
        sys.stdout = sys.stderr = output.open("w", buffering=1)
        logging.root.handlers.clear()
        os.chdir(output.parent)
        sys.path.insert(0, os.getcwd())
        os.environ.clear()
        os.environ.update(env)
        main()

    output.touch()
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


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
