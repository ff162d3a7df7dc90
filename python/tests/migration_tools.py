"""The manual's recipe for each migration tool. Needs PyPI, npm and Java, so `make test-package` runs it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import OWNER, ROOT, Database
from installations import rows, run
from pg_mend._schema import script
from relay import loopback_port

# Installing the tools counts toward the first test.
pytestmark = pytest.mark.timeout(900)

NPM = "pg@8 knex@3 node-pg-migrate@9 drizzle-orm@0.45 drizzle-kit@0.31 dbmate@2 supabase@3 liquibase@4.28.1"
QUIET = {"DO_NOT_TRACK": "1", "SUPABASE_TELEMETRY_DISABLED": "1", "SUPABASE_NO_UPDATE_NOTIFIER": "1"}
READ_IN_PYTHON = "text = open('pg_mend.sql', encoding='utf-8').read()\n"


def recipe(tool: str) -> list[str]:
    """The code in the tool's row of the manual."""
    manual = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    [row] = re.findall(rf"(?m)^\| {tool} \|(.*)", manual)
    return re.findall(r"`(.*?)`", row)


@dataclass
class Project:
    folder: Path
    tools: Path
    db: Database
    port: int
    text: str

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://{OWNER}@127.0.0.1:{self.port}/{self.db.name}?sslmode=disable"

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def run(self, *command: object) -> str:
        environment = {
            "PATH": f"{self.tools}/node_modules/.bin:{os.environ['PATH']}",
            "PYTHONPATH": f"{self.tools}/python:{self.folder}",
            "HOME": str(self.folder),
            "DATABASE_URL": self.url(),
        }
        return run(*command, cwd=self.folder, env=environment | QUIET, stdin="")


@pytest.fixture(scope="module")
def tools(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("tools")
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder, *NPM.split())
    run(sys.executable, "-m", "pip", "install", "--target", folder / "python", "yoyo-migrations")
    (folder / "pg_mend.sql").write_text(script(packed=True), encoding="utf-8")
    return folder


@pytest.fixture
def project(tools: Path, empty_db: Database, tmp_path: Path) -> Iterator[Project]:
    (tmp_path / "node_modules").symlink_to(tools / "node_modules")
    with loopback_port(empty_db) as port:
        made = Project(tmp_path, tools, empty_db, port, (tools / "pg_mend.sql").read_text(encoding="utf-8"))
        made.write("pg_mend.sql", made.text)
        yield made


def alembic(p: Project) -> None:
    p.run(sys.executable, "-m", "alembic", "init", "migrations")
    settings = (p.folder / "alembic.ini").read_text()
    p.write("alembic.ini", re.sub(r"driver://.*", p.url("postgresql+psycopg"), settings))
    p.write(
        "migrations/versions/1.py",
        f"from alembic import op\n{READ_IN_PYTHON}revision, down_revision = '1', None\n"
        f"def upgrade(): {recipe('Alembic')[0]}",
    )
    p.run(sys.executable, "-m", "alembic", "upgrade", "head")


def django(p: Project) -> None:
    database = {"NAME": p.db.name, "USER": OWNER, "HOST": "127.0.0.1", "PORT": p.port}
    database["ENGINE"] = "django.db.backends.postgresql"
    p.write("settings.py", f"INSTALLED_APPS = ['shop']\nDATABASES = {{'default': {database}}}")
    p.write("shop/migrations/__init__.py", "")
    p.write(
        "shop/migrations/0001_pg_mend.py",
        f"from django.db import migrations\n{READ_IN_PYTHON}"
        f"class Migration(migrations.Migration): operations = [{recipe('Django')[0]}]",
    )
    p.run(sys.executable, "-m", "django", "migrate", "--settings", "settings")


def yoyo(p: Project) -> None:
    p.write("migrations/1.py", f"from yoyo import step\n{READ_IN_PYTHON}steps = [{recipe('yoyo')[0]}]")
    p.run(sys.executable, "-m", "yoyo", "apply", "--batch", "-d", p.url("postgresql+psycopg"), "migrations")


def knex(p: Project, statement: str | None = None) -> None:
    p.write("knexfile.js", "module.exports = {client: 'pg', connection: process.env.DATABASE_URL}")
    p.write(
        "migrations/1.js",
        "const text = require('fs').readFileSync('pg_mend.sql', 'utf8');"
        f"exports.up = async (knex) => {{ {statement or recipe('Knex')[0]} }}; exports.down = () => {{}}",
    )
    p.run("knex", "migrate:latest")


def node_pg_migrate(p: Project) -> None:
    p.write("migrations/1700000000000_pg_mend.sql", p.text)
    p.run("node-pg-migrate", "up", "--no-verbose")


def supabase(p: Project) -> None:
    p.write("supabase/migrations/20260101000000_pg_mend.sql", p.text)
    p.run("supabase", "db", "push", "--yes", "--db-url", p.url())


def drizzle(p: Project) -> None:
    settings = {"dialect": "postgresql", "schema": "schema.js", "dbCredentials": {"url": p.url()}}
    p.write("drizzle.config.json", json.dumps(settings))
    p.write("schema.js", "")
    p.run(*recipe("Drizzle")[0].split())
    [migration] = p.folder.glob("drizzle/*.sql")
    p.write(f"drizzle/{migration.name}", p.text)
    p.run("drizzle-kit", "migrate")


def dbmate(p: Project) -> None:
    above, below = recipe("dbmate")
    p.write("db/migrations/1_pg_mend.sql", f"{above}\n{p.text}{below}\n")
    p.run("dbmate", "--no-dump-schema", "migrate")


def liquibase(p: Project) -> None:
    space = "http://www.liquibase.org/xml/ns/dbchangelog"
    p.write(
        "changelog.xml",
        f'<databaseChangeLog xmlns="{space}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
        f' xsi:schemaLocation="{space} {space}/dbchangelog-latest.xsd">'
        f'<changeSet id="1" author="a">{recipe("Liquibase")[0]}</changeSet></databaseChangeLog>',
    )
    program = p.tools / "node_modules/liquibase/dist/liquibase/liquibase"
    url = f"jdbc:postgresql://127.0.0.1:{p.port}/{p.db.name}"
    p.run("bash", program, "update", "--changelog-file=changelog.xml", f"--url={url}", f"--username={OWNER}")


@pytest.mark.parametrize(
    "migrate", [alembic, django, yoyo, knex, node_pg_migrate, supabase, drizzle, dbmate, liquibase]
)
def test_the_recipe_installs_a_healthy_pg_mend(project: Project, migrate) -> None:
    migrate(project)
    project.db.execute("select mend.poll()")
    assert rows(project.db, "select name, detail from mend.health() where not ok") == []


def test_knex_raw_is_refused(project: Project) -> None:
    with pytest.raises(AssertionError, match="question marks"):
        knex(project, "await knex.raw(text).catch((e) => { throw new Error(e.detail) })")
    assert rows(project.db, "select to_regnamespace('mend')") == [(None,)]


def test_the_recipe_for_knex_keeps_to_the_migrations_transaction(project: Project) -> None:
    with pytest.raises(AssertionError, match="a later step"):
        knex(project, f"{recipe('Knex')[0]}; throw new Error('a later step')")
    assert rows(project.db, "select to_regnamespace('mend')") == [(None,)]
