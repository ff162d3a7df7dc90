-- The trigger on an attached table. It runs as pg_mend's owner, so the application needs no grant, and
-- whatever has become of the queue or the columns, it lets the application's write through.
create or replace function mend._capture() returns trigger
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set datestyle = 'ISO' set intervalstyle = 'postgres' set timezone = 'UTC' as $$
declare
    s mend._source;
    q mend._queue;
    captured mend._row[];
    r mend._row;
    former_status text;
    failed text[];
begin
    select * into s from mend._source x where x.queue_id = tg_argv[0]::bigint and x.capture;
    if not found or not (
        (s.schema_name, s.table_name) = (tg_table_schema, tg_table_name)
        or coalesce(mend._relation(s), s.last_oid) in (
            select tg_relid union all select pg_partition_ancestors(tg_relid)
        )
    ) then
        return null;
    end if;

    execute format('select array[%s]', mend._row_reader(s, tg_relid, '($1)')) into captured using new;
    r := captured[1];
    if r.key is null or r.status is null then
        raise warning 'pg_mend cannot follow a row of %: its key or status is missing', tg_relid::regclass
            using hint = 'See mend.health().';
        return null;
    end if;

    if tg_op = 'UPDATE' then
        execute format('select concat(($1).%I)', s.status_column) into former_status using old;
    end if;

    q := mend._as_row(mend._queue_by_id(s.queue_id), r);
    failed := lower(s.failed_statuses::text)::text[];
    if mend._fold(r.status) = any (failed) then
        if not coalesce(mend._fold(former_status) = any (failed), false) then
            perform mend._report_by_key(
                q, r.key, mend._error(q, null, r.message, origin => 'capture'), null, r.title, r.owner);
        end if;
    elsif mend._fold(former_status) is distinct from mend._fold(r.status)
        and mend._fold(r.status) = any (lower(s.done_statuses::text)::text[])
    then
        perform mend._succeed_by_key(q, r.key, is_capture => true);
    end if;
    return null;
end;
$$;
