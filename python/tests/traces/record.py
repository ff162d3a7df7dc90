"""Rewrite recorded.jsonl with real errors, made by running each language against servers on loopback.

The labels are model-labelled, from the fault that each case provokes and never from what pg_mend says of it.
Every case runs twice, with other ids, ports and values; within a language, records of one fault share a
`cause`. `root_type` is the printed type of the error that matters. The Oban and River arrays and the pg-boss
objects hold recorded errors in those libraries' layout; the libraries themselves are not run.

It needs PostgreSQL's server programs (found by pg_config). A language that is not on PATH is left out:

    Python  requests httpx aiohttp botocore openai anthropic stripe psycopg sqlalchemy pydantic
    Node    axios, pg and serialize-error@8, on NODE_PATH
    Debian  default-jdk libpostgresql-jdbc-java ruby ruby-pg golang-go elixir php-cli php-pgsql php-curl
            php-guzzlehttp-guzzle
    .NET    the SDK, 8 or later

A program prints `@@ case label root_type` and then the error's text. It finds the servers in its environment.
"""

import json
import os
import re
import shutil
import socket
import socketserver
import struct
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = [{"ID": "48213", "EMAIL": "ana@example.com"}, {"ID": "7730951", "EMAIL": "j.okoro@example.org"}]
COMMANDS = {
    "python": [sys.executable, "jobs.py"],
    "jvm": ["java", "-cp", "/usr/share/java/postgresql.jar", "Jobs.java"],
    "node": ["node", "jobs.js"],
    "ruby": ["ruby", "jobs.rb"],
    "go": ["go", "run", "jobs.go"],
    "elixir": ["elixir", "jobs.exs"],
    "php": ["php", "-d", "zend.exception_ignore_args=0", "jobs.php"],
    "dotnet": ["dotnet", "run", "--disable-build-servers"],
    "psql": ["psql", "-Xq", "-f", "jobs.sql"],
}
SCHEMA = """
create role worker login;
create table customers (id int primary key, email text unique, note text);
create table quota (customer_id int references customers, rate_limit int check (rate_limit > 0));
grant all on customers, quota to worker;
create table payouts (id int);
"""
# Each reply has a port of its own, given as URL_<NAME>, so that no URL gives the fault away.
REPLIES = {
    "missing": (404, {"message": "No record with id $ID"}),
    "expired": (401, {"message": "The access token expired"}),
    "unpaid": (402, {"message": "Top up account $ID to continue"}),
    "invalid": (422, {"message": "Validation Failed", "errors": [{"field": "email", "value": "$EMAIL"}]}),
    "busy": (429, {"message": "Too many requests"}),
    "down": (503, {"message": "Back soon", "request_id": "req_$ID"}),
    "gateway": (504, {"message": "No answer from upstream"}),
    "aws": (400, {"__type": "ThrottlingException", "message": "Rate exceeded"}),
    "openai": (429, {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}),
    "anthropic": (529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    "stripe": (
        402,
        {"error": {"type": "card_error", "code": "card_declined", "message": "Your card was declined."}},
    ),
}
# Library, language, and the cases of the attempts, oldest first.
HISTORIES = [
    ("oban", "elixir", ["call_timeout", "not_found"]),
    ("oban", "elixir", ["not_found", "call_timeout", "key_bug"]),
    ("river", "go", ["unauthorized", "deadline", "refused"]),
    ("river", "go", ["refused", "deadline", "unauthorized"]),
]


def replying(status, body, values):
    text = body if isinstance(body, str) else json.dumps(body)
    data = re.sub(r"\$(ID|EMAIL)", lambda name: values[name[1]], text).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response_only(status, HTTPStatus(status).phrase if status < 512 else "")
            self.send_header("Content-Type", "text/html" if text.startswith("<") else "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Request-Id", f"req_{values['ID']}")
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_GET

    return Handler


class Hang(socketserver.StreamRequestHandler):
    def handle(self):
        self.rfile.read()


class Reset(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(65536)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 mail ready\r\n")
        for line in self.rfile:
            refusal = b"550 5.1.1 %s: Recipient address rejected: User unknown" % line[8:].strip()
            answers = {b"RCPT": refusal, b"QUIT": b"221 Bye"}
            self.wfile.write(answers.get(line[:4].upper(), b"250 OK") + b"\r\n")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@contextmanager
def servers(values):
    handlers = {name: replying(*reply, values) for name, reply in REPLIES.items()}
    env = {}
    with ExitStack() as stack:
        for name, handler in (handlers | {"hang": Hang, "reset": Reset, "smtp": Smtp}).items():
            server = stack.enter_context(Server(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            env[f"PORT_{name.upper()}"] = str(server.server_address[1])
        env["PORT_CLOSED"] = closed_port()
        yield env | {f"URL{name[4:]}": f"http://127.0.0.1:{port}" for name, port in env.items()}


@contextmanager
def postgres():
    bindir = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    owner = "postgres" if os.geteuid() == 0 else None
    env = {"PGHOST": "127.0.0.1", "PGPORT": closed_port(), "PGUSER": "worker", "PGDATABASE": "postgres"}
    with tempfile.TemporaryDirectory() as data:
        if owner:
            shutil.chown(data, owner)

        def run(program, *args):
            subprocess.run([bindir / program, *args], user=owner, cwd=data, check=True, capture_output=True)

        run("initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {env['PGPORT']} -k {data}"
        run("pg_ctl", "start", "-D", data, "-o", options, "-l", f"{data}/log")
        try:
            run("psql", "-X", "-h", data, "-p", env["PGPORT"], "-U", "postgres", "-c", SCHEMA)
            yield env
        finally:
            run("pg_ctl", "stop", "-D", data, "-m", "immediate")


def neutral(text, app):
    text = text.replace(app, "/app").replace(sysconfig.get_path("purelib"), "/usr/lib/python3/dist-packages")
    text = text.replace(sysconfig.get_path("stdlib"), "/usr/lib/python3")
    return re.sub(r"(?:/[\w.-]+)+?/node_modules/", "/app/node_modules/", text).strip()


def run_language(language, app, env):
    done = subprocess.run(
        COMMANDS[language],
        cwd=app,
        env=env,
        text=True,
        timeout=180,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    cases = re.split(r"^@@ ", done.stdout, flags=re.MULTILINE)[1:]
    if not cases:
        sys.exit(f"{language} recorded nothing:\n{done.stdout}")
    for case in cases:
        header, _, text = case.partition("\n")
        name, label, root = header.split()
        if not text.strip() or (root != "-" and root not in text):
            print(f"{language} {name} did not fail as expected:\n{text}", file=sys.stderr)
            continue
        yield {
            "language": language,
            "case": name,
            "text": neutral(text, app),
            "label": label,
            "root_type": None if root == "-" else root,
            "cause": f"{language}/{name}",
        }


def histories(records, env):
    """Arrays of past errors, as JSON and as jsonb[] in turn. The newest error gives the label and cause."""
    by_cause = {record["cause"]: record for record in records}
    for number, (library, language, names) in enumerate(HISTORIES):
        past = [by_cause.get(f"{language}/{name}") for name in names]
        if not all(past):
            continue
        errors = [
            {
                "at": f"2025-03-04T10:{attempt * 7:02}:11.{env['ID'][:6]:0<6}Z",
                "attempt": attempt,
                "error": record["text"],
            }
            | ({"trace": ""} if library == "river" else {})
            for attempt, record in enumerate(past, 1)
        ]
        query = (
            "select array(select jsonb_array_elements(:'errors'))"
            if number % 2
            else "select :'errors'::jsonb"
        )
        command = ["psql", "-XAt", "-v", f"errors={json.dumps(errors)}"]
        text = subprocess.check_output(command, input=query, env=env, text=True).strip()
        yield past[-1] | {"language": library, "case": "_then_".join(names), "text": text}


def main():
    quiet = {"AWS_EC2_METADATA_DISABLED": "true", "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1"}
    quiet |= {"DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true", "NO_PROXY": "*", "LC_ALL": "C.UTF-8"}
    records = []
    with tempfile.TemporaryDirectory() as app:
        shutil.copytree(HERE, app, dirs_exist_ok=True)
        for values in ROUNDS:
            with postgres() as database, servers(values) as addresses:
                env = os.environ | quiet | values | database | addresses
                made = []
                for language, command in COMMANDS.items():
                    if shutil.which(command[0]):
                        made += run_language(language, app, env)
                    else:
                        print(f"{language} is not installed", file=sys.stderr)
                records += [*made, *histories(made, env)]
    records.sort(key=lambda record: (record["language"], record["case"]))
    (HERE / "recorded.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    main()
