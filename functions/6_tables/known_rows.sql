-- The record of which failed rows of a job table have been handled, so that no read counts a failure twice.
-- mend._known_row has an entry for each row whose failure was ingested or was left alone as an old one. The entry
-- outlives the row's task, and is deleted when the row is requeued or stops being failed. Its row time is the time that
-- the row gives for its failure or its start, and a later row time means another failure. docs/CONTRIBUTING.md explains
-- the planner idioms.

-- The entry of mend._known_row for one key, if there is one.
create or replace function mend._known(queue bigint, for_org text, for_key text) returns setof mend._known_row
language sql stable as $$
    select * from mend._known_row as k
    where k.queue_id = queue and k.key = mend._indexable(for_key) and k.org = coalesce(for_org, '')
    offset 0;
$$;

-- Whether a failed row with this `row_time` shows a failure that its entry, `known`, does not cover. A row time that
-- has appeared or vanished counts as a later one.
create or replace function mend._is_new_failure(known mend._known_row, row_time timestamptz) returns boolean
language sql immutable as $$
    select known.key is null or known.is_gone
        or coalesce(row_time > known.row_time, num_nonnulls(row_time, known.row_time) = 1);
$$;

-- Records that the failures of these rows have been handled. The arrays are parallel.
create or replace function mend._remember_rows(
    queue bigint, keys text[], orgs text[], row_times timestamptz[], are_stuck boolean[] default null
)
returns void
language plpgsql as $$
begin
    insert into mend._known_row as k (queue_id, key, org, row_time, is_stuck)
    select queue, mend._indexable(u.key) collate "C", coalesce(u.org, ''), max(u.row_time), bool_or(u.is_stuck is true)
    from unnest(keys, orgs, row_times, are_stuck) u (key, org, row_time, is_stuck)
    group by 2, 3
    on conflict (queue_id, key, org) do update
    set row_time = excluded.row_time, is_gone = false, is_stuck = excluded.is_stuck
    where k.is_gone or (k.row_time, k.is_stuck) is distinct from (excluded.row_time, excluded.is_stuck);
end;
$$;

-- Handles locked tasks whose rows have been deleted. A dead letter stays, since its work was never done and a person
-- should know; its entry gets `is_gone`, so that a new row with its key is not taken for it. The other tasks are
-- cancelled.
create or replace function mend._lose_rows(ids bigint[]) returns void
language plpgsql as $$
declare
    dead constant bigint[] := array(
        select t.task_id from mend._task t where t.task_id = any (ids) and t.state = 'dead');
begin
    perform mend._annotate(dead, 'Its row is gone, so there is nothing to run again.');
    insert into mend._known_row (queue_id, key, org, is_gone)
    select t.queue_id, mend._indexable(t.key), coalesce(t.org, ''), true from mend._task t where t.task_id = any (dead)
    on conflict (queue_id, key, org) do update set is_gone = true;

    ids := mend._without(ids, dead);
    perform mend._forget_rows(ids), mend._close(ids, 'cancelled', 'Its row was deleted.');
end;
$$;

-- Deletes the entries for the rows of these tasks, so that the next failure seen in such a row counts as a new one.
create or replace function mend._forget_rows(ids bigint[]) returns void
language plpgsql as $$
begin
    delete from mend._known_row k
    where k.ctid = any (array(
        select (
            select s.ctid from mend._known_row s
            where (s.queue_id, s.key, s.org) = (t.queue_id, mend._indexable(t.key), coalesce(t.org, '')))
        from mend._task t
        where t.task_id = any (ids)));
end;
$$;
