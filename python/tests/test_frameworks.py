"""Each recipe of docs/frameworks.md runs, with the real framework."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution

import pytest

from harness import OWNER, ROOT
from pg_mend import Client
from programs import environment

PAGE = (ROOT / "docs" / "frameworks.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## (\w+).*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))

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


def run(folder, files, *arguments, env):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("framework", CLIENTS)
def test_an_order_and_its_receipt_commit_together_and_the_worker_sends_it(db, conn, tmp_path, framework):
    conn.execute(SHOP)
    url = f"postgresql://{OWNER}@/{db.name}?host={db.cluster.directory}"
    env = environment(db, DATABASE_URL=url, DJANGO_SETTINGS_MODULE="settings")
    files = DJANGO_PROJECT | {"shop.py": RECIPES[framework]}
    run(tmp_path, files, "-c", DRIVER.format(client=CLIENTS[framework]), env=env)
    receipts = [(row["key"], row["result"]) for row in Client(conn).view("tasks")]
    assert receipts == [("4", "sent to cy"), ("2", "sent to ann")]


def test_the_fixture_gives_each_test_its_own_database_and_clock(tmp_path):
    again = "\ntest_again = test_the_reminder_goes_after_two_weeks\n"
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run(tmp_path, {"test_trial.py": RECIPES["Testing"] + again}, "-m", "pytest", env=env)


def test_the_fixture_costs_nothing_to_those_who_do_not_ask_for_it():
    assert [point.group for point in distribution("pg_mend").entry_points] == ["console_scripts"]
    check = "import sys, pg_mend; assert not {'pytest', 'django', 'sqlalchemy'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", check], check=True)
