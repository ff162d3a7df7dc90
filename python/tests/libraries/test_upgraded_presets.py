"""An upgrade gives today's presets to the watches that release 0.2.0 stored."""

from collections.abc import Iterator

import pytest

import harness
from harness import Database
from installations import copy_of, new_database, rows, value
from releases import RELEASES
from upgrades import upgraded

WATCHES = """
    create schema app;
    create function app.title(worker text) returns text language plpgsql immutable as $$
    begin
        if current_setting('search_path') !~ 'app' then
            raise exception 'an expression ran outside its search path';
        end if;
        return lower(worker);
    end $$;
    create table oban_jobs (
        id bigint primary key, state text, worker text default 'Mail', args jsonb, errors jsonb[],
        attempt int default 3, max_attempts int default 20,
        scheduled_at timestamp, attempted_at timestamp, discarded_at timestamp);
    create table renamed (like oban_jobs including all);
    create table dropped (like oban_jobs including all);
    create table altered (like oban_jobs including all);
    create table declined (like oban_jobs including all);
    create table messenger_messages (
        id bigint primary key, body text, headers text, queue_name text,
        created_at timestamp, available_at timestamp, delivered_at timestamp);

    insert into oban_jobs (id, state, discarded_at) values (1, 'discarded', now() at time zone 'UTC');
    set search_path = app, public;
    select mend.watch(
        'oban', 'oban_jobs', stuck_after => '1 hour', title_from => 'title(worker) || title(''!'')');
    select mend.set_policy('oban', delay => '0');
    select mend.watch('renamed', 'renamed', preset => 'oban', retry_set => 'state = ''retryable''');
    select mend.watch(name, name, preset => 'oban') from unnest('{dropped,altered}'::text[]) name;
    select mend.watch('declined', 'declined', preset => 'none', failed_when => 'attempt > 9', retry => false);
    select mend.watch(
        'by_hand', 'messenger_messages', failed_when => 'queue_name = ''failed''', retry => false);
    drop table dropped;
    alter table altered drop column errors;
"""
STORED = "select q.name, to_jsonb(w) from mend._watch w join mend._queue q using (queue_id)"


@pytest.fixture(scope="module")
def before(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Database]:
    [release] = [release for release in RELEASES if release.version == "0.2.0"]
    with harness.server() as server:
        db = new_database(server, "plain", release.unpack(tmp_path_factory.mktemp("release")))
        db.execute(WATCHES)
        yield db


def test_only_a_preset_that_still_fits_is_renewed(before: Database) -> None:
    was, now = dict(rows(before, STORED)), dict(rows(upgraded(before, "plain"), STORED))
    changed = {name: {key for key in watch if watch[key] != now[name][key]} for name, watch in was.items()}
    assert {name for name in changed if changed[name]} == {"oban", "renamed"}
    assert changed["renamed"] == {"cancelled_when", "deleted_means", "error_from"}
    assert changed["oban"] == changed["renamed"] | {"retry_set"}


def test_a_renewed_watch_goes_on_from_where_it_was(before: Database) -> None:
    db = copy_of(before)
    db.execute("""
        insert into oban_jobs (id, state, attempted_at, discarded_at) values
            (2, 'discarded', null, now() at time zone 'UTC'),
            (3, 'executing', now() at time zone 'UTC' - interval '2 hours', null)""")
    db = upgraded(db, "plain")
    db.execute("select * from mend.poll()")
    db.execute("select * from mend.poll()")
    assert rows(db, "select id, state, max_attempts from oban_jobs order by id") == [
        (1, "discarded", 20),
        (2, "available", 20),
        (3, "available", 20),
    ]
    assert value(db, "select min(title) from mend.tasks where queue = 'oban'") == "mail!"
