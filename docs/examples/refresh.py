"""Refreshes an expired token once, however many tasks have met it."""

from oauth import exchange  # your provider's call

from pg_mend import Worker

app = Worker(concurrency=8)


@app.handler("refresh_token")
def refresh_token(task):
    task.db_step("refresh", refresh_unless_fresh)


def refresh_unless_fresh(conn):
    # The first to come locks the row. The others wait for it, and then find that the token is new.
    stale = "select token from credentials where refreshed_at < now() - interval '1 minute' for update"
    for (token,) in conn.execute(stale).fetchall():
        conn.execute("update credentials set token = %s, refreshed_at = now()", [exchange(token)])
