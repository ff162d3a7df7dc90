"""What surrounds a hosted database: Supabase's roles, and stand-ins for PostgREST and pg_net's worker."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import psycopg
from psycopg import sql

from harness import OWNER, ROOT, SUPERUSER, Database
from installations import rows, value

ROLES = f"""
    create role anon;
    create role authenticated;
    create role service_role bypassrls;
    create role authenticator login noinherit in role anon, authenticated, service_role;
    alter role authenticator set statement_timeout = '8s';
    alter default privileges for role {OWNER} in schema public
    grant all on tables to anon, authenticated, service_role;
"""
SIGNATURE = """
    select p.proretset, t.typtype = 'c' or p.proargmodes is not null, p.provolatile <> 'v', array(
        select array[a.name, format_type(a.type, null)]
        from unnest(p.proargnames[1:p.pronargs], p.proargtypes) a (name, type))
    from pg_proc p join pg_type t on t.oid = p.prorettype
    where p.pronamespace = %s::regnamespace and p.proname = %s
"""


@contextmanager
def serving(answer) -> Iterator[str]:
    """Yield the URL of a local server, whose `answer(request, body)` gives a status and a text."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, text = answer(self, self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_PATCH(self):
            self.do_POST()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def postgrest(db: Database):
    """Answers RPCs and updates as PostgREST does: one transaction each, as the role that the key names."""

    def answer(request, body):
        url = urlsplit(request.path)
        name, schema = url.path.rpartition("/")[2], request.headers["Content-Profile"]
        try:
            with db.connect("authenticator") as conn, conn.transaction():
                conn.execute("select set_config('role', %s, true)", [request.headers["apikey"]])
                if request.command == "POST":
                    return 200, _call(conn, schema, name, body)
                [(key, test)], [(column, new)] = parse_qsl(url.query), json.loads(body).items()
                names = sql.Identifier(schema, name), sql.Identifier(column), sql.Identifier(key)
                update = sql.SQL("update {} set {} = %s where {} = %s").format(*names)
                conn.execute(update, [new, test.removeprefix("eq.")])
                return 204, ""
        except psycopg.Error as error:
            return 400, json.dumps({"code": error.sqlstate, "message": error.diag.message_primary})

    return serving(answer)


def _call(conn, schema, name, body):
    is_set, is_row, only_reads, parameters = conn.execute(SIGNATURE, [schema, name]).fetchall()[0]
    given = {name: kind for name, kind in parameters if name in json.loads(body)}
    assert given.keys() == json.loads(body).keys()
    conn.execute(f"set local transaction_read_only = {only_reads}")
    columns = ", ".join(f"{name} {kind}" for name, kind in given.items()) or "none text"
    call = f"{schema}.{name}({', '.join(f'{name} => b.{name}' for name in given)})"
    result = (
        "coalesce(json_agg(r), '[]')" if is_set else "json_agg(r) -> 0" if is_row else "json_agg(r.r) -> 0"
    )
    query = f"""
        with source as materialized (
            select r{".*" if is_row else ""} from json_to_record(%s) b ({columns}), {call} r)
        select ({result})::text from (select * from source limit 1000) r"""
    return conn.execute(query, [body]).fetchall()[0][0]


def install_pg_net(db: Database) -> None:
    """The real extension if the server has it, and otherwise the stand-in of the pgTAP tests."""
    if rows(db, "select from pg_available_extensions where name = 'pg_net'"):
        loaded = value(db, "show shared_preload_libraries", SUPERUSER)
        libraries = ",".join(filter(None, [loaded, "pg_net"]))
        db.cluster.configure({"shared_preload_libraries": libraries, "pg_net.database_name": db.name})
        db.cluster.restart()
        db.execute("create extension pg_net", SUPERUSER)
    else:
        db.execute(
            (ROOT / "tests_pgtap" / "incidents" / "pg_net.psql").read_text(encoding="utf-8"), SUPERUSER
        )


def work_as_pg_net(db: Database) -> None:
    """Makes the stand-in's queued requests. The real pg_net has a worker of its own."""
    if rows(db, "select from pg_extension where extname = 'pg_net'"):
        return
    with db.connect(SUPERUSER) as conn:
        taken = conn.execute("delete from net.http_request_queue returning id, url, body, headers")
        for request_id, url, body, headers in taken.fetchall():
            try:
                status = build_opener(ProxyHandler({})).open(Request(url, body, headers)).status
            except OSError as error:
                status = error.code
            conn.execute(
                "insert into net._http_response (id, status_code) values (%s, %s)", [request_id, status]
            )
