"""Each recipe under "Frameworks" in docs/python.md runs, with the real framework."""

import os
import re
from importlib.metadata import distribution

import pytest

from harness import OWNER, ROOT
from pg_mend import Client
from programs import environment, forked

PAGE = (ROOT / "docs" / "python.md").read_text(encoding="utf-8").split("\n## Frameworks\n")[1]
RECIPES = dict(re.findall(r"^### (\w+).*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))

# Bob's order is refused at its commit, after its task has been enqueued.
SHOP = """
create table orders (id serial primary key, email text unique deferrable initially deferred);
insert into orders (email) values ('bob');
select mend.create_queue('receipts')"""
# Each defines post(email).
CLIENTS = {
    "FastAPI": """
from fastapi.testclient import TestClient
client = stack.enter_context(TestClient(shop.app))
post = lambda email: client.post(f"/orders?email={email}")
""",
    "Flask": """
post = lambda email: shop.app.test_client().post(f"/orders?email={email}")
""",
    "Django": """
from django.db import connection
from django.test import RequestFactory
post = lambda email: shop.order(RequestFactory().post(f"/orders?email={email}"))

shop.worker.concurrency = 1
@shop.worker.around
def cut_the_connection(task):
    yield
    with suppress(Exception):
        connection.cursor().execute("select pg_terminate_backend(pg_backend_pid())")
""",
}
DRIVER = """
from contextlib import ExitStack, suppress
import shop
stack = ExitStack()
{client}
with stack:
    post("ann")
    with suppress(Exception):
        post("bob")
    post("cy")
shop.worker.run(drain=True)
"""
DJANGO_PROJECT = {
    "settings.py": """
import os
INSTALLED_APPS = ["store"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
""",
    "store/models.py": """
from django.db import models
class Order(models.Model):
    email = models.TextField()
    class Meta:
        db_table = "orders"
""",
}


def run(folder, files, program, env):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with forked(lambda: exec(program, {}), folder / "output", env) as process:
        process.join(120)
    assert process.exitcode == 0, (folder / "output").read_text()


@pytest.mark.parametrize("framework", CLIENTS)
def test_an_order_and_its_receipt_commit_together_and_the_worker_sends_it(db, conn, tmp_path, framework):
    conn.execute(SHOP)
    url = f"postgresql://{OWNER}@/{db.name}?host={db.cluster.directory}"
    env = environment(db, DATABASE_URL=url, DJANGO_SETTINGS_MODULE="settings")
    files = DJANGO_PROJECT | {"shop.py": RECIPES[framework]}
    run(tmp_path, files, DRIVER.format(client=CLIENTS[framework]), env)
    receipts = [(row["key"], row["result"]) for row in Client(conn).view("tasks")]
    assert receipts == [("4", "sent to cy"), ("2", "sent to ann")]


def test_the_fixture_gives_each_test_its_own_database_and_clock(tmp_path):
    again = "\ntest_again = test_the_reminder_goes_after_two_weeks\n"
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    program = "import pytest; raise SystemExit(pytest.main(['test_trial.py']))"
    run(tmp_path, {"test_trial.py": RECIPES["Testing"] + again}, program, env)


def test_the_fixture_is_not_loaded_by_those_who_do_not_ask_for_it():
    assert [point.group for point in distribution("pg_mend").entry_points] == ["console_scripts"]
