-- One poll of one attached table, with the caller's rights and search path, which its triggers expect.
create or replace function mend._serve_table(queue text, s mend._source, wanted integer)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    problem constant text := mend._drift(s, session_user);
    due mend._due := mend._due_rows(queue, wanted, overdue => true);
    -- Missing triggers keep new failures from being seen, but not old ones from being put back.
    is_usable constant boolean := problem is null
        or mend._drift(jsonb_populate_record(s, '{"capture": false}'), session_user) is null;
begin
    if problem is not null then
        raise warning 'queue %: %', quote_literal(queue), problem
            using hint = 'Call mend.attach again, or mend.detach.';
        return query select format('drifted: %s: %s', queue, problem), 0::bigint;
    end if;

    if due.task_ids is not null then
        wanted := wanted - cardinality(due.task_ids);
        if is_usable then
            return query
            select x.* from mend._look_at_rows(s, due, overdue => true) l
            cross join mend._settle_rows(
                queue, case when l.finding in ('done', 'gone') then l.finding else 'overdue' end,
                l.task_ids, null, null
            ) x;
        else
            return query select * from mend._settle_rows(queue, 'overdue', due.task_ids, null, null);
        end if;
    end if;

    if is_usable and wanted > 0 then
        due := mend._due_rows(queue, wanted, overdue => false);
        if due.task_ids is not null then
            return query
            select x.* from mend._look_at_rows(s, due, overdue => false) l
            cross join mend._settle_rows(queue, l.finding, l.task_ids, l.code, l.message) x;
        end if;
    end if;
end;
$$;
