-- One look at a table: finds its new failures and counts them, and follows the rows of its open tasks.
create or replace function mend._take_look(t mend._table, most integer, ends_at timestamptz, is_registering boolean)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    l constant mend._look := t.look;
    is_attached constant boolean := (t.source).key_column is not null;
    moment constant timestamptz := mend.now();
    -- Once an hour a look reads every failed row, whatever that costs.
    may_skimp constant boolean := l.definition = mend._definition(t) and not l.wants_backfill
        and l.read_whole_at > moment - interval '1 hour';
    listing mend._listing;
    review record;
    settled mend._deed[];
    due mend._due;
    last bigint := 0::bigint;
begin
    if (t.source).capture is false and not l.wants_backfill then
        return;
    end if;

    -- Reading a great many failed rows again for each batch of them would be quadratic.
    if (may_skimp and l.failed_rows > 10000 and l.looked_at > moment - interval '5 minutes') is not true
        or not mend._is_behind(t.queue, most)
    then
        -- The trigger sees nearly everything, so a look that is costly can wait.
        if (may_skimp and is_attached and l.rows_read > 50000) is not true then
            listing := mend._list_failed(
                t,
                case when may_skimp and l.failed_rows > 1000 and (t.watch).failed_since <> '' then l.read_from end,
                is_registering and (is_attached or l.definition is null));
            perform mend._compare(t.queue, listing);
        end if;

        for review in select * from mend._rows_to_review(t.queue, listing, most) where not is_registering loop
            settled := settled || array(
                select s::mend._deed from mend._visit_rows(t, review.due, 'check', null) v
                cross join mend._settle_rows(t.queue, v.finding, v.ids, null, null, v.details) s
                where v.finding <> 'refused' and not (review.were_put_back and v.finding = 'moved_on'));
        end loop;
        return query
        select * from unnest(settled)
        union all
        select 'more', 0 from unnest(settled) s having sum(s.tasks) * 2 >= most;
    end if;

    loop
        due := mend._unread_rows(t.queue, last, least(most, 2500));
        exit when due.task_ids is null;
        last := due.task_ids[cardinality(due.task_ids)];
        most := most - cardinality(due.task_ids);
        return query
        select 'failures_seen', mend._settle_sightings(t.queue, v.finding, v.ids, v.details, v.message)::bigint
        from mend._visit_rows(t, due, 'read', null) v;
        if most = 0 or clock_timestamp() >= ends_at and cardinality(due.task_ids) = 2500 then
            return query select 'more', 0::bigint;
            exit;
        end if;
    end loop;
end;
$$;
