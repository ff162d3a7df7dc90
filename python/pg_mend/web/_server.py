"""Serves the page for `pg-mend web`, to the holder of a token or to people who sign in."""

import ipaddress
import secrets
import signal
import socket
import sys
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import psycopg
from cachelib import SimpleCache
from flask import Flask, abort, redirect, render_template, request, session, url_for
from flask_session import Session
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from waitress.server import create_server

from ..client import Client
from ._app import create_app, problem, sqlstate_of, trouble_of

_LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]
_NO_PASSWORD = (
    "The database did not check that password, so it proves nothing. Ask for a role that needs one."
)


def serve(dsn: str, host: str, port: int, *, sign_in: bool = False, url: str | None = None) -> None:
    """Prints the URL to open, and returns at Ctrl-C or SIGTERM."""
    public = urlsplit(url or "")
    if url and not (public.scheme in ("http", "https") and public.hostname):
        raise ValueError("--url must be like https://mend.example.com")
    if not sign_in:
        with closing(Client(dsn)) as client:
            client.value("require_queue")  # so that a wrong DSN or a missing grant is told at once
    with _listen(host, port, may_be_public=sign_in) as listener:
        address, port = listener.getsockname()[:2]
        is_any = ipaddress.ip_address(address).is_unspecified
        name = "localhost" if is_any else f"[{host}]" if ":" in host else host
        link = f"{url.rstrip('/') if url else f'http://{name}:{port}'}/"

        app = create_app(dsn, secret_key=secrets.token_bytes(32))
        app.config.update(
            TRUSTED_HOSTS=[*_LOOPBACK, name, *filter(None, [public.hostname]), *_own_names() * is_any],
            SESSION_COOKIE_NAME=f"pg_mend_{port}",  # a browser does not keep the cookies of two ports apart
            SESSION_COOKIE_SECURE=public.scheme == "https",
        )
        if sign_in:
            _require_sign_in(app, dsn)
        else:
            link += f"?token={_require_token(app)}"
        if not (ipaddress.ip_address(address).is_loopback or public.scheme == "https"):
            print("Passwords cross the network in the clear. Put a proxy with TLS in front.", file=sys.stderr)

        server = create_server(
            app, sockets=[listener], threads=8, url_scheme=public.scheme or "http", url_prefix=public.path
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(link, flush=True)
        with suppress(KeyboardInterrupt):
            server.run()


def _listen(host: str, port: int, *, may_be_public: bool) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
        if not (may_be_public or ipaddress.ip_address(address[0]).is_loopback):
            raise ValueError("an address that other machines can reach needs --sign-in")
        return socket.create_server(address, family=family)
    except OSError as error:
        raise ValueError(f"cannot listen on {host}, port {port}: {error.strerror}") from None


def _own_names() -> list[str]:
    names = [socket.gethostname(), socket.getfqdn()]
    with suppress(OSError):
        names += socket.gethostbyname_ex(names[0])[2]
    return names


def _require_token(app: Flask) -> str:
    token = secrets.token_urlsafe(32)

    @app.before_request
    def let_in() -> Any:
        if secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            session["has_token"] = True
            return redirect(url_for("screens.overview"))  # which takes the token out of the address bar
        if not session.get("has_token") and request.endpoint != "static":
            text = "Open the address that pg-mend web printed when it started. Then open this link again."
            return problem(403, "This browser has not been let in", text)

    return token


def _require_sign_in(app: Flask, dsn: str) -> None:
    """Sessions hold passwords, so they stay in this process's memory, and the cookie has only their ids."""
    try:
        conninfo_to_dict(dsn)
    except psycopg.ProgrammingError:
        raise ValueError("the connection string cannot be read") from None

    def dsn_of(role: str, password: str) -> str:
        return make_conninfo(dsn, user=role, password=password)

    def require_password(conn: psycopg.Connection[Any]) -> None:
        if not conn.pgconn.used_password:
            session.clear()
            abort(403, _NO_PASSWORD)

    app.config.update(
        PG_MEND_SOURCE=lambda: dsn_of(session["role"], session["password"]),
        PG_MEND_CONNECTION_CHECKS=[require_password],
        SESSION_TYPE="cachelib",
        SESSION_CACHELIB=SimpleCache(threshold=100_000),
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
    )
    Session(app)

    @app.before_request
    def let_in() -> Any:
        if "role" not in session and request.endpoint not in ("static", "sign_in"):
            return redirect(url_for("sign_in", then=request.full_path.rstrip("?")))

    @app.route("/sign-in", methods=["GET", "POST"])
    def sign_in() -> Any:
        role, password = request.form.get("role", "").strip(), request.form.get("password", "")
        refusal = _refusal_of(dsn_of, role, password) if request.method == "POST" else ""
        if refusal or request.method != "POST":
            return render_template("sign_in.html", role=role, refusal=refusal), 403 if refusal else 200
        app.session_interface.regenerate(session)  # type: ignore[attr-defined]
        session.update(role=role, password=password)
        # Only a path of this page is followed, so that no link can send a person elsewhere.
        return redirect(url_for("screens.overview") + request.args.get("then", "").lstrip("/\\ \t\r\n"), 303)

    @app.post("/sign-out")
    def sign_out() -> Any:
        session.clear()
        return redirect(url_for("sign_in"), 303)

    @app.errorhandler(psycopg.OperationalError)
    def sign_out_if_refused(error: psycopg.OperationalError) -> Any:
        if _is_refused(error):
            return sign_out()
        return problem(*trouble_of(error))


def _refusal_of(dsn_of: Any, role: str, password: str) -> str:
    # libpq would fill an empty role or password from this process's own environment and files.
    if not (role and password) or "\0" in role + password:
        return "Give your PostgreSQL role and its password."
    try:
        with closing(Client(dsn_of(role, password))) as client, client.connection() as conn:
            return "" if conn.pgconn.used_password else _NO_PASSWORD
    except psycopg.OperationalError as error:
        if _is_refused(error):
            return "The database refused that role and password."
        if not sqlstate_of(error):
            return "The database cannot be reached just now. Try again in a moment."
        return "{1}. {2}".format(*trouble_of(error))


def _is_refused(error: psycopg.OperationalError) -> bool:
    return sqlstate_of(error).startswith("28")
