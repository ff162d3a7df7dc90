-- The second half of a table's poll: ends the tasks that have outlived max_age, and puts due rows back.
-- Not for gateways: it plans a statement on the table that it is given.
create or replace function mend._serve_table(t mend._table, wanted integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    due mend._due := mend._due_rows(t.queue, wanted, overdue => true);
    w mend._watch;
begin
    return query select 'more', 0::bigint where cardinality(due.task_ids) = wanted;
    if not (t.look).is_usable then
        return query select * from mend._settle_rows(t.queue, 'overdue', due.task_ids, null, null);
        return;
    end if;

    if due.task_ids is not null then
        wanted := wanted - cardinality(due.task_ids);
        return query
        select s.* from mend._visit_rows(mend._table_of(t), due, 'check', null) v
        cross join mend._settle_rows(
            t.queue, case when v.finding in ('failed', 'moved_on', 'refused') then 'overdue' else v.finding end,
            v.ids, null, null) s;
    end if;

    due := mend._due_rows(t.queue, wanted, overdue => false);
    if due.task_ids is null then
        return;
    end if;
    t := mend._table_of(t);
    if (t.source).key_column is not null then
        w := t.watch;
        w.retry_set := mend._retry_set_of(t.source);
        t.watch := w;
        -- If the whole table is locked, this is where to find out, and not once for each row.
        perform 'pragma:disable:security_warnings';
        execute format('explain update %s set %s where false', t.relation, w.retry_set);
    end if;

    -- Each table has short waits of its own, so that the locked rows of one starve no other.
    perform set_config('mend.lock_timeouts', least(mend._lock_timeouts(), 2)::text, true);

    -- A trigger of the table's own may run the job on the spot and fail it. That counts once its task is put back.
    perform set_config('mend.is_putting_back', 'yes', true);
    return query select * from mend._put_back_in_time(t, due, wanted, ends_at);
    perform set_config('mend.is_putting_back', '', true);
    if (t.source).capture then
        return query select 'failures_seen', mend._take_in_captured(t.queue, wanted)::bigint;
    end if;
end;
$$;
