"""An application of django-tasks-db. test_libraries.py explains the commands."""

import os
import sys

import django
import job
from django.conf import settings
from django.core.management import call_command
from django_tasks import task

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    INSTALLED_APPS=["django_tasks", "django_tasks_db"],
    TASKS={"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}},
)
django.setup()


@task()
def send(name: str) -> None:
    job.run(name)


command, *names = sys.argv[1:]
if command == "install":
    call_command("migrate", verbosity=0)
for name in names:
    send.enqueue(name)
if command == "work":
    call_command("db_worker", "--interval=0.1", "--no-startup-delay", "--no-reload", verbosity=0)
