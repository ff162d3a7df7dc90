"""What a release stored opens whole in the working tree, as a plain file and as an extension."""

from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

import psycopg
import pytest

import harness
from harness import OWNER, ROOT, SUPERUSER, Database
from installations import (
    FORMS,
    copy_of,
    ensure_roles,
    installer,
    new_database,
    psql,
    rows,
    schema,
    use_as_release,
    value,
    version_of,
)
from releases import RELEASES
from stored_data import losses, private_losses
from upgrades import Upgrade, upgraded, upgrades_from

EXTENSION = """
    select 'member ' || pg_describe_object(d.classid, d.objid, 0)
    from pg_extension e join pg_depend d on d.refobjid = e.oid and d.deptype = 'e' where e.extname = 'pg_mend'
    union all
    select 'dumped ' || unnest(extconfig)::regclass from pg_extension where extname = 'pg_mend'
    order by 1
"""
# What own_objects.sql made, and what it does, as (login, query).
OWN_OBJECTS = [
    (OWNER, "select relname from pg_class where relnamespace = 'ours'::regnamespace order by 1"),
    (OWNER, "select (outcome).* from ours.outcomes"),
    (OWNER, "select task_id, key, message from ours.dead_letters order by 1"),
    (OWNER, "select * from ours.summary, ours.policy"),
    (OWNER, "select 1 from pg_class where 'autovacuum_vacuum_threshold=20000' = any (reloptions)"),
    ("acme_viewer", "select org from ours.invoices"),
    ("acme_viewer", "select queue, key from mend.tasks order by task_id"),
    ("reporter", "select has_table_privilege('mend.dead_letters', 'select')"),
    ("reporter", "select has_schema_privilege('mend', 'usage')"),
    (
        "reporter",
        """select proname, has_function_privilege(oid, 'execute') from pg_proc
        where pronamespace = 'mend'::regnamespace and proname in ('version', 'summary', 'poll') order by 1""",
    ),
]


@pytest.fixture(scope="module", params=RELEASES, ids=str)
def upgrades(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict]:
    with upgrades_from(request.param, tmp_path_factory.mktemp("release")) as by_form:
        yield by_form


@pytest.fixture(params=FORMS)
def upgrade(upgrades: dict[str, Upgrade], request: pytest.FixtureRequest) -> Upgrade:
    return upgrades[request.param]


def definitions(db: Database) -> list[str]:
    """The schema with its owners and privileges, the user's triggers, and what belongs to the extension."""
    lines = schema(db)
    # pg_dump lists grants in the order in which they were made.
    grants = sorted(line for line in lines if line.startswith("GRANT "))
    others = [line for line in lines if not line.startswith("GRANT ")]
    return others + grants + [line for (line,) in rows(db, EXTENSION)]


def differences(expected: list[str], db: Database) -> str:
    return "\n".join(unified_diff(expected, definitions(db), "expected", "found", lineterm=""))


def with_own_objects(db: Database) -> Database:
    copy = copy_of(db)
    ensure_roles(copy, "reporter")
    psql(copy, Path(__file__).with_name("own_objects.sql").read_text(encoding="utf-8"))
    return copy


def own_objects(db: Database) -> dict[str, list[tuple]]:
    return {query: rows(db, query, login) for login, query in OWN_OBJECTS}


def test_every_row_is_whole(upgrade: Upgrade) -> None:
    with upgrade.frozen(upgrade.before) as before, upgrade.frozen(upgrade.after) as after:
        assert losses(before, after) == []
    assert value(upgrade.after, "select mend.version()", "acme_viewer") == version_of(ROOT)


def test_the_schema_equals_a_fresh_one_whoever_upgrades(upgrade: Upgrade) -> None:
    fresh = new_database(upgrade.after.cluster, upgrade.form)
    use_as_release(fresh, value(upgrade.before, "select mend.version()"))
    expected = definitions(fresh)
    hint = "an extension is updated only once default_version in sql/pg_mend.control has been raised"
    assert differences(expected, upgrade.after) == "", hint
    assert differences(expected, upgraded(upgrade.before, upgrade.form, SUPERUSER)) == ""


def test_a_users_own_views_policies_and_grants_survive(upgrade: Upgrade) -> None:
    db = with_own_objects(upgrade.before)
    before = own_objects(db)
    assert all(before.values())
    assert own_objects(upgraded(db, upgrade.form)) == before


# The checks can fail. The damage is done to the oldest release, whose private names will never change.
@pytest.mark.parametrize("upgrades", RELEASES[:1], ids=str, indirect=True, scope="module")
@pytest.mark.parametrize("upgrade", ["extension"], indirect=True)
class TestDamage:
    def test_to_stored_data_is_named(self, upgrade: Upgrade) -> None:
        damage = {
            "update mend._task set long_key = null": "mend_owner: select * from mend.tasks lost",
            "delete from mend._failure where seq = 2": "select * from mend.failures lost",
            "alter policy visible on mend._checkpoint using (true)": "acme_viewer: select * from mend.checkp",
            "update mend._policy set max_attempts = 2 where org = 'acme'": "mend.preview_policy",
            "update mend._run set item_cost = 0": "mend._run lost",
            "insert into mend._gateway values ('stranger', '{}')": "mend._gateway gained",
            "alter table mend._incident drop column owner": "mend._incident lost columns ['owner']",
            "alter sequence mend._tick rename to _tock": "mend._tick is gone",
            "alter sequence mend._token restart": "mend._token went back",
        }
        with upgrade.frozen(upgrade.before) as whole, upgrade.frozen(upgrade.before) as damaged:
            damaged.execute(";".join(damage))
            found = "\n".join(losses(whole, damaged, renamed={}))
        assert [statement for statement, named in damage.items() if named not in found] == []

    def test_to_the_schema_is_named(self, upgrade: Upgrade) -> None:
        damage = {
            "create function mend._old() returns integer return 1": "+CREATE FUNCTION mend._old",
            "revoke execute on function mend.summary from acme_viewer": "-GRANT ALL ON FUNCTION mend.summary",
            "alter table mend._spend owner to postgres": "+ALTER TABLE mend._spend OWNER TO postgres",
            "alter extension pg_mend drop table mend._spend": "-dumped mend._spend",
            "alter extension pg_mend drop view mend.audit": "-member view mend.audit",
        }
        damaged = copy_of(upgrade.before)
        damaged.execute(";".join(damage), SUPERUSER)
        found = differences(definitions(upgrade.before), damaged)
        assert [statement for statement, named in damage.items() if named not in found] == []

    def test_to_a_users_objects_is_noticed(self, upgrade: Upgrade) -> None:
        db = with_own_objects(upgrade.before)
        for damage in [
            "drop view ours.tasks",
            "drop policy no_syncs on mend._task",
            "drop policy own_org on ours.invoices",
            "alter table mend._task reset (autovacuum_vacuum_threshold)",
            "revoke select on mend.dead_letters from reporter",
            "revoke execute on function mend.poll from reporter",
        ]:
            before = own_objects(db)
            db.execute(damage)
            assert own_objects(db) != before, damage


@pytest.mark.parametrize("upgrades", RELEASES[1:2], ids=str, indirect=True, scope="module")
@pytest.mark.parametrize("upgrade", ["plain"], indirect=True)
def test_data_is_followed_to_its_new_names_and_still_compared(upgrade: Upgrade) -> None:
    renamed = {
        "mend._rested": "mend._cooled_down",
        "mend._rested.place": "rank",
        "mend._tick": "mend._tock",
        "mend._sighting.details.mark": "failed_at",
    }
    with upgrade.frozen(upgrade.before) as before, upgrade.frozen(upgrade.before) as after:
        after.execute("""
            alter table mend._rested rename place to rank;
            alter table mend._rested rename to _cooled_down;
            alter sequence mend._tick rename to _tock;
            alter type mend._details rename attribute mark to failed_at;
        """)
        assert list(private_losses(before, after, renamed)) == []
        for name in renamed:
            assert list(private_losses(before, after, {old: renamed[old] for old in renamed if old != name}))
        after.execute("update mend._cooled_down set rank = rank || 7::bigint")
        assert any(loss.startswith("mend._rested lost") for loss in private_losses(before, after, renamed))


@pytest.mark.parametrize("upgrades", RELEASES[-1:], ids=str, indirect=True, scope="module")
@pytest.mark.parametrize("upgrade", ["plain"], indirect=True)
def test_a_release_with_todays_names_is_compared_under_them(upgrade: Upgrade) -> None:
    with upgrade.frozen(upgrade.after) as before, upgrade.frozen(upgrade.after) as after:
        after.execute("delete from mend._error_cache; update mend._wait_list set check_at = 'epoch'")
        assert losses(before, after) == []
        after.execute("update mend._run set item_cost = 0")
        assert any(loss.startswith("mend._run lost") for loss in losses(before, after))


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_publication_stops_no_upgrade_and_an_older_snapshot_still_sees_a_pause(release, tmp_path) -> None:
    with harness.server() as cluster:
        db = new_database(cluster, "plain", release.unpack(tmp_path))
        db.execute("select mend.create_queue('q'), mend.enqueue('q', key => 'k'), mend.pause('q')")
        db.execute("create publication everything for all tables", SUPERUSER)

        with psycopg.connect(db.dsn) as older:
            older.execute("set transaction isolation level repeatable read; select 1")
            db.execute(installer())
            assert older.execute("select * from mend.claim('q')").fetchall() == []
