-- Returns failed rows to the retry status, with the caller's rights, and says which tasks' rows it changed.
-- The application locks its row and then the task, so a row that is locked is skipped and never waited for.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._put_back(s mend._source, due mend._due) returns bigint[]
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    has_failed constant text := mend._has_status(s, 'r', s.failed_statuses);
    matches constant text := mend._row_match(s);
    changes constant text := array_to_string(
        format('%I = %L', s.status_column, s.retry_status)
        || array(select format('%I = $4', c) from unnest(s.touch_columns) c)
        || array(select format('%I = default', c) from unnest(s.clear_columns) c), ', ');
    changed bigint[];
    failed_again bigint[];
begin
    execute format(
        $sql$
        with locked as materialized (
            select d.* from unnest($1, $2, $3) d (task_id, key, org) join %1$s r on %2$s
            where %3$s
            for no key update of r skip locked
        ),
        changed as (
            update %1$s r set %4$s from locked d where %2$s and %3$s returning d.task_id
        )
        select coalesce(array_agg(task_id), '{}') from changed
        $sql$, relation, matches, has_failed, changes)
    into changed using due.task_ids, due.keys, due.orgs, mend.now();

    perform mend._check_constraints();

    -- A trigger of the table's own may have run the job on the spot, and failed it again.
    if exists (
        select from pg_catalog.pg_trigger t
        where t.tgrelid in (select relation union all select p.relid from pg_partition_tree(relation) p)
            and not t.tgisinternal and t.tgfoid <> 'mend._capture'::regproc
    ) then
        execute format(
            'select array(select d.task_id from unnest($1, $2, $3) d (task_id, key, org) '
            'join %s r on %s where %s)',
            relation, matches, has_failed)
        into failed_again using due.task_ids, due.keys, due.orgs;
        return mend._without(changed, failed_again);
    end if;
    return changed;
end;
$$;
