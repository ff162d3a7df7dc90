-- Examines the table that is `chosen`, or else every table that could hold jobs, and names a queue for each.
-- Times with no zone are read as a poll reads them.
create or replace function mend._survey(chosen regclass, max_rows integer)
returns table (
    source text, preset text, queue text, watched_by text[], arguments jsonb, retry boolean, failed_rows bigint,
    causes jsonb, notes text[], problem text, is_readable boolean
)
language plpgsql set lock_timeout = '250ms' set timezone = 'UTC' set jit = off as $$
declare
    taken text[];
    sources text[];
    candidate record;
begin
    select coalesce(array_agg(u.queue), '{}'), array_agg(u.source) into taken, sources from mend._queues_in_use() u;

    for candidate in
        select c.oid::regclass as relation, n.nspname::text as schema_name, c.relname::text as table_name
        from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
        where c.oid = chosen or chosen is null and c.relkind in ('r', 'p') and c.relpersistence <> 't'
            and not starts_with(n.nspname, 'pg_') and n.nspname <> 'information_schema'
            -- The quoted name is that of the real installation, as in _queues_in_use.
            and n.nspname <> 'mend' and n.oid is distinct from to_regnamespace('"mend"')
            and not c.relispartition
            and not exists (
                select from pg_catalog.pg_depend d
                where d.classid = 'pg_catalog.pg_class'::regclass and d.objid = c.oid and d.deptype = 'e')
        order by n.nspname, c.relname
    loop
        source := format('%I.%I', candidate.schema_name, candidate.table_name);
        watched_by := array(select u.name from unnest(taken, sources) u (name, of) where u.of = source order by 1);
        select e.* into preset, arguments, retry, failed_rows, causes, notes, problem, is_readable
        from mend._examine(candidate.relation, chosen is not null, watched_by <> '{}', max_rows) e
        -- It may have been dropped while earlier ones were read.
        where exists (select from pg_catalog.pg_class c where c.oid = candidate.relation);
        continue when not found;

        queue := null;
        if arguments is not null and watched_by = '{}' then
            queue := mend._free_queue_name(candidate.schema_name, candidate.table_name, taken);
            taken := taken || queue;
        end if;
        return next;
    end loop;
end;
$$;
