-- What one table is, how to watch it and what has failed in it, or nothing if it is no job table. A table that
-- `is_chosen` need not look like one. With no `max_rows`, its failed rows are only counted.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._examine(relation regclass, is_chosen boolean, is_watched boolean, max_rows integer)
returns table (
    preset text, arguments jsonb, retry boolean, failed_rows bigint, causes jsonb, notes text[], problem text,
    is_readable boolean
)
language plpgsql as $$
declare
    known constant record := mend._preset_for(relation, null);
    columns constant jsonb := mend._job_columns(relation);
    t mend._table;
    likeness text;
    doubt text;
    note text := known.note;
begin
    t.source := mend._point_at(null, relation);
    likeness := mend._likeness((t.source).table_name, columns);
    if num_nonnulls(known.name, likeness) = 0 and not is_chosen and not is_watched then
        return;
    end if;

    preset := known.name;
    is_readable := has_schema_privilege((t.source).schema_name, 'usage')
        and has_any_column_privilege(relation, 'select');
    problem := case when is_readable then known.problem else format('Role %I may not read it.', current_user) end;
    notes := '{}';
    if problem is not null then
        return next;
        return;
    end if;

    begin
        if preset is null then
            select g.* into arguments, doubt, note
            from mend._guess_watch(relation, columns, likeness is not distinct from 'certain') g;
            if arguments is null then
                if is_watched then
                    return next;
                end if;
                return;
            end if;
        else
            arguments := '{}';
        end if;

        if doubt is null and (known.settings -> 'retry') is distinct from 'false'
            and not has_any_column_privilege(relation, 'update')
        then
            doubt := format('role %I may not update it', current_user);
        end if;
        notes := array_remove(array[
            -- A guess has no bearing on a table that has been described already.
            case when preset is not null or not is_watched then note end,
            case when not is_watched then 'It is only observed, because ' || doubt || '.' || coalesce(
                ' To retry, give retry_set => ' || mend._literal(arguments ->> 'retry_set', null)
                || ' in place of retry => false.', '') end,
            case when row_security_active(relation)
                then format('Row security may hide some of its rows from role %I.', current_user) end
        ], null);
        if doubt is not null then
            arguments := arguments - 'retry_set' || '{"retry": false}';
        end if;

        t.watch := (mend._amend_watch(null, relation, null, arguments, null)).watch;
        t := mend._table_of(t);
        -- The stored expressions of a watch are another login's code, and its policy may be anything.
        retry := case when not is_watched then (t.watch).retry end;
        t.watch := jsonb_populate_record(t.watch, jsonb_build_object('retry', retry));

        perform 'pragma:disable:security_warnings';
        execute format('select count(*) from %s where %s', relation, t.is_failed) into failed_rows;
        if max_rows is not null then
            causes := case when failed_rows = 0 then '[]' else mend._causes_in(t, coalesce(
                (t.watch).failed_since, quote_ident(coalesce(columns ->> 'ended_at', columns ->> 'touched_at'))
            ), max_rows) end;
        end if;
        -- Undoing the block gives up its locks, which a migration might otherwise wait for until the last table.
        raise sqlstate 'MN000';
    exception
        when sqlstate 'MN000' then
            null;
        when lock_not_available then
            problem := 'Another transaction has it locked. Try again later.';
        when others then
            problem := format('It could not be read as a job table: %s.', mend._clean(sqlerrm, 1000));
            arguments := null;
    end;
    return next;
end;
$$;
