-- Gives failed rows one more try, and returns the tasks whose rows it changed.
--
-- The application may hold a row and want its task, so this does not wait for it. A locked row is skipped where
-- the table allows that, and any other wait is cut short.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._put_back(t mend._table, due mend._due) returns bigint[]
language plpgsql set lock_timeout = '50ms' as $$
declare
    w constant mend._watch := t.watch;
    row_join constant record := mend._row_join(t);
    keys constant text := array_to_string(t.key_parts, ', ');
    chosen text := format('%s and (%s or %s)', mend._rows_with(t, due.keys, due.orgs), t.is_failed, t.is_stuck);
    is_local constant boolean := mend._is_local(t.relation);
    -- Null without Citus.
    propagation constant text := case when not is_local then current_setting('citus.propagate_set_commands', true) end;
    is_update constant boolean := num_nonnulls(w.retry_query, w.retry_function) = 0;
    patience constant text := case when mend._lock_timeouts() < 2 then '50ms' else '1ms' end;
    plan text;
    is_ambiguous boolean;
    changed mend._due;
begin
    perform set_config('lock_timeout', patience, true);
    if propagation is not null then
        -- Only this statement takes a setting to Citus's workers.
        perform set_config('citus.propagate_set_commands', 'local', true);
        execute format('set local lock_timeout = %L', patience);
    elsif is_local and has_any_column_privilege(t.relation, 'update') then
        -- IS TRUE keeps this a hashed list, where a join could be planned as a nested loop.
        chosen := format(
            '%1$s and ((%2$s) in (select %2$s from %3$s where %1$s for no key update skip locked)) is true',
            chosen, keys, t.relation);
    end if;

    -- Each piece of SQL comes quoted from the function that makes it, or is the caller's own.
    perform 'pragma:disable:security_warnings';

    -- An UPDATE that postgres_fdw cannot send whole goes row by row, by ctid. If the shard's table has partitions,
    -- that also overwrites the row in the same place of each other one.
    if is_update and not is_local and exists (
        select from pg_catalog.pg_foreign_table f
        where f.ftrelid = any (t.relation || array(select p.relid from pg_partition_tree(t.relation) p))
    ) then
        execute format(e'explain (verbose, format json) update %s set %s\nwhere %s', t.relation, w.retry_set, chosen)
        into plan;
    end if;
    if strpos(plan, 'WHERE ctid = $1') > 0 then
        execute format(
            'select true from %1$s where ctid = any (array(select ctid from %1$s where %2$s)) '
            'group by tableoid, ctid having count(*) > 1',
            t.relation, chosen)
        into is_ambiguous;
        if is_ambiguous then
            raise exception 'postgres_fdw cannot send this UPDATE whole, and would change another partition''s row too'
                using errcode = 'feature_not_supported';
        end if;
    end if;

    execute format(
        $sql$
        with r as materialized (%s)
        select
            array_agg(d.id) filter (where r.k1 is not null and d.id is not null),
            array_agg(d.key) filter (where r.k1 is not null and d.id is not null),
            array_agg(d.org) filter (where r.k1 is not null and d.id is not null)
        from %s
        $sql$,
        case
            when is_update then format(
                e'update %s set %s\nwhere %s returning %s', t.relation, w.retry_set, chosen, row_join.columns)
            else format('select %s from %s where %s', row_join.columns, t.relation, chosen)
        end,
        row_join.joined)
    into changed.task_ids, changed.keys, changed.orgs using due.task_ids, due.keys, due.orgs;

    if w.retry_query is not null and changed.task_ids is not null then
        execute replace(w.retry_query, '{rows}', format(
            '(select * from %s where %s and (%s or %s))',
            t.relation, mend._rows_with(t, changed.keys, changed.orgs), t.is_failed, t.is_stuck));
    elsif w.retry_function is not null and changed.task_ids is not null then
        -- In a query that names the table, Citus would run the function on a worker.
        execute format('select %s(key) from unnest($1) key', w.retry_function) using changed.keys;
    end if;
    perform mend._check_constraints();
    if propagation is not null then
        -- There it would outlast this function.
        set local lock_timeout to default;
        perform set_config('citus.propagate_set_commands', propagation, true);
    end if;
    return coalesce(changed.task_ids, '{}');
end;
$$;
