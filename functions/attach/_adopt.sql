-- Makes dead letters of rows that failed before they were watched. A row that has a task, or that a
-- person has already resolved, is left alone, so a migration can repeat the backfill.
create or replace function mend._adopt(queue text, failed_rows mend._row[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
    r mend._row;
    scoped mend._queue;
    id bigint;
    reports mend._report[] := array[]::mend._report[];
begin
    perform mend._require_door(q, 'table');
    for r in
        with settled as materialized (
            select t.key, coalesce(t.org, '') as org from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is not null and t.state in ('resolved', 'wontfix')
        )
        select * from unnest(failed_rows) u
        where u.key is not null
            and not exists (select from settled s where s.key = u.key and s.org = coalesce(q.org, u.org, ''))
    loop
        scoped := mend._as_row(q, r);
        id := (mend._insert_tasks(scoped, '{null}', r.key))[1];
        continue when id is null;

        perform mend._describe(id, null, r.title, r.owner);
        reports := reports || mend._error(q, id, r.message, origin => 'backfill');
    end loop;

    if cardinality(reports) > 0 then
        perform mend._fail(q, reports);
    end if;
end;
$$;
