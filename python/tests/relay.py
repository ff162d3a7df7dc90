"""A proxy in front of a test's server, which can fail as real ones do."""

import select
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer, ThreadingUnixStreamServer

from psycopg.conninfo import make_conninfo

from harness import Database

_FIELDS = b"SFATAL\0CXX000\0Mthe pooler is shutting down\0\0"
_FATAL = b"E" + struct.pack("!i", len(_FIELDS) + 4) + _FIELDS


class _Link(BaseRequestHandler):
    fault = None

    def handle(self) -> None:
        self.server.links.append(self)
        with socket.socket(socket.AF_UNIX) as backend, suppress(OSError):
            backend.connect(self.server.backend)
            while True:
                source = select.select([self.request, backend], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if self.fault == "fatal":
                    return self.request.sendall(_FATAL)
                if self.fault == "silence":
                    self.server.swallowed.set()
                else:
                    (self.request if source is backend else backend).sendall(data)


class Relay(ThreadingUnixStreamServer):
    daemon_threads = True

    def afflict(self, fault: str) -> None:
        """Open connections meet `silence`, or answer with a pooler's `fatal` error. New ones work."""
        self.swallowed = threading.Event()
        for link in self.links:
            link.fault = fault


@contextmanager
def relay(db: Database) -> Iterator[Relay]:
    path = db.cluster.directory / ".s.PGSQL.7432"
    with Relay(str(path), _Link) as server:
        server.links, server.backend = [], str(path.with_suffix(".5432"))
        server.dsn = make_conninfo(db.dsn, port=7432)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
            path.unlink()


@contextmanager
def loopback_port(db: Database) -> Iterator[int]:
    """A TCP port that leads to the server, for programs that cannot use a Unix socket."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Link) as server:
        server.daemon_threads = True
        server.links, server.backend = [], str(db.cluster.directory / ".s.PGSQL.5432")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
