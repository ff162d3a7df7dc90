"""What `pg-mend worker` runs in the measure `growth`."""

from pg_mend import Worker

app = Worker()
app.handler("undo")(lambda _: None)
