"""Puts the application together, with the guards and error pages that every screen shares."""

import re
from typing import Any

import psycopg
from flask import Flask, Response, render_template, request
from flask_wtf.csrf import CSRFError, CSRFProtect
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, SecurityError

from ..errors import BadArgument, LimitExceeded, MendError, NotFound, NotPermitted, SchemaError, is_transient
from . import _actions, _screens, _words
from ._database import Source, link_to, roll_back_and_close

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
# The status and heading for each of pg_mend's refusals. Any other says that things have moved on.
_REFUSALS = {
    NotFound: (404, "That is not here"),
    NotPermitted: (403, "Your role does not allow that"),
    BadArgument: (400, "That cannot be used"),
    LimitExceeded: (400, "That is too large"),
    SchemaError: (503, "pg_mend is not ready in this database"),
}
# The status, heading and text for the database's own errors, by SQLSTATE or its class. Only 503 is retried.
_BUSY = 409, "The database was busy", "Other work held what this needed, so nothing was changed. Try again."
_FULL = (
    503,
    "No connection is free",
    "The role, the database or the server has as many connections as it allows. Try again in a moment.",
)
_TROUBLES = {
    "22P05": (400, "That cannot be used", "It has a character that this database's encoding lacks."),
    "22": (400, "That cannot be used", "A value is out of range, or holds a character that cannot be."),
    "25006": (
        409,
        "This database is read-only",
        "It is a standby, or takes no writes, so nothing was changed. Connect the page to the primary.",
    ),
    "3D000": (502, "There is no such database", "The server answers. Correct the page's connection string."),
    "28": (502, "The database refused the login", "Correct the role or password in the connection string."),
    "40": _BUSY,
    "55P03": _BUSY,
    "53300": _FULL,
    "57014": (
        504,
        "That took too long",
        "The database cancelled it, as statement_timeout does, and nothing was changed. "
        "Ask for less, or raise that setting.",
    ),
}
_AWAY = (
    503,
    "The database is away",
    "pg_mend cannot reach its database just now. This page comes back by itself when it can.",
)
# libpq gives no SQLSTATE for a failed connection, so it is told from what the server said.
_SAID = {
    "53300": r"too many (connections|clients)|connection slots|no more connections allowed",
    "3D000": r'database ".*" does not exist|no such database',
    "28000": r'authentication|pg_hba\.conf|role "|permission denied|no password supplied',
}


def create_app(source: Source, *, secret_key: str | bytes) -> Flask:
    """The page, with no sign-in of its own: whoever can reach it acts with the rights of `source`.

    That is a DSN or a pool, or a function that gives one for the present request. `secret_key` signs the
    session's cookie, and must be the same in all your processes.
    """
    if not secret_key:
        raise ValueError("secret_key must be a long random text")
    app = Flask("pg_mend.web")
    app.config.update(
        PG_MEND_SOURCE=source,
        PG_MEND_CONNECTION_CHECKS=[],
        SECRET_KEY=secret_key,
        SESSION_COOKIE_NAME="pg_mend",
        SESSION_COOKIE_SAMESITE="Lax",  # so that the link in an alert opens signed in
        WTF_CSRF_TIME_LIMIT=None,
        # A form lists the tasks that it will act on.
        MAX_CONTENT_LENGTH=16_000_000,
        MAX_FORM_MEMORY_SIZE=16_000_000,
    )
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= _words.FILTERS | {"link_to": link_to}
    app.url_defaults(lambda _, values: values.update({name: link_to(values[name]) for name in values}))
    app.jinja_env.globals |= {"actions_by_name": _actions.ACTIONS}
    app.before_request(_refuse_strange_host)
    CSRFProtect(app)
    app.register_blueprint(_screens.screens)
    app.register_blueprint(_actions.actions)
    app.after_request(_with_headers)
    app.teardown_request(roll_back_and_close)
    app.register_error_handler(MendError, _refused)
    app.register_error_handler(psycopg.Error, _database_failed)
    app.register_error_handler(HTTPException, _bad_request)
    return app


def problem(status: int, heading: str, text: str) -> tuple[str, int]:
    return render_template("problem.html", heading=heading, text=text, status=status), status


def _refuse_strange_host() -> Response | None:
    """Flask would do so only after the other checks. The answer is plain, since no link can be built."""
    if isinstance(request.routing_exception, SecurityError):
        text = "This page is not served under that name. See its option --url.\n"
        return Response(text, 400, mimetype="text/plain")
    return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _refused(error: MendError) -> tuple[str, int]:
    return problem(*_REFUSALS.get(type(error), (409, "That cannot be done now")), str(error))


def sqlstate_of(error: psycopg.Error) -> str:
    return error.sqlstate or next((code for code, said in _SAID.items() if re.search(said, str(error))), "")


def trouble_of(error: psycopg.Error) -> tuple[int, str, str]:
    code = sqlstate_of(error)
    # Only the code is shown, since a message of PostgreSQL's own may quote a row.
    other = 500, "The database reported an error", f"Its SQLSTATE is {code}. See its log."
    if isinstance(error, psycopg.DataError) and not code:  # the driver's own refusal
        code = "22"
    return _TROUBLES.get(code) or _TROUBLES.get(code[:2]) or (_AWAY if is_transient(error) else other)


def _database_failed(error: psycopg.Error) -> tuple[str, int]:
    return problem(*trouble_of(error))


def _bad_request(error: HTTPException) -> Any:
    if isinstance(error, CSRFError):
        return problem(400, "Nothing was done", "The form did not come from this page. Open it again.")
    return problem(error.code or 500, error.name, error.description or "")
