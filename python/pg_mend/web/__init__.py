"""The web page, as a WSGI application. `pg-mend web` serves it, and `create_app` is for mounting it."""

from ._app import create_app

__all__ = ["create_app"]
