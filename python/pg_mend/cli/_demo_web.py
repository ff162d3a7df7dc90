"""The web page on a throwaway server, with a made-up shop's history and its work going on."""

import sys
from contextlib import suppress
from importlib.resources import files
from itertools import count
from threading import Event, Thread

import psycopg

from .._cluster import Cluster
from .._schema import script
from ._options import web_server


def open_shop(conn: psycopg.Connection) -> None:
    """Gives a database that has pg_mend the shop and its last week."""
    conn.execute(files(__package__).joinpath("demo_shop.sql").read_bytes())
    conn.execute("call shop.play_history()")


def play_on_the_web() -> None:
    server, stopped = web_server(), Event()
    print("Starting a throwaway PostgreSQL, and playing a week of a shop's trade...", file=sys.stderr)
    with (
        Cluster(settings={"fsync": "off"}) as cluster,
        psycopg.connect(cluster.dsn(), autocommit=True) as conn,
    ):
        conn.execute(script())
        open_shop(conn)

        def trade() -> None:
            for moment in count(1):
                with suppress(psycopg.OperationalError):  # as when it meets a visitor's action
                    conn.execute("select shop.work(is_sweeping => %s)", [moment % 100 == 0])
                if stopped.wait(3):
                    return

        (trading := Thread(target=trade, daemon=True)).start()
        print("Open this address. Ctrl-C ends the demo and removes the server.", file=sys.stderr)
        try:
            server.serve(cluster.dsn(), "127.0.0.1", 0)
        finally:
            stopped.set()
            trading.join()
