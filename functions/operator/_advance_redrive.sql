-- Releases as many of a locked redrive's tasks as its canary and its rate now allow. Returns how many.
create or replace function mend._advance_redrive(r mend._redrive, most integer) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    so_far record;
    allowed bigint := most::bigint;
    ids bigint[];
begin
    -- A task that has been resolved or cancelled meanwhile is no longer this redrive's, nor one grown obsolete.
    delete from mend._redriven d
    where d.redrive_id = r.redrive_id and d.released_at is null
        and not coalesce((
            select mend._needs_a_person(t.state, t.verdict)
                and (r.within is null or mend._is_revivable(t, r.within))
            from mend._task t where t.task_id = d.task_id
        ), false);

    select
        count(*) filter (where t.state = 'succeeded' and t.failures = d.failures) as succeeded,
        count(*) filter (where t.failures > d.failures or t.state = 'dead') as failed,
        count(*) filter (where t.closed_at is null) as under_way,
        -- Minutes count from the start, so a poll that comes a little early still gets a whole minute's share.
        count(*) filter (where d.released_at >= date_bin('1 minute', moment, r.started_at)) as this_minute
    into so_far
    from mend._redriven d
    join mend._task t on t.task_id = any (array[d.task_id])
    where d.redrive_id = r.redrive_id and d.released_at is not null;

    if so_far.succeeded < r.canary then
        if so_far.failed > 0 then
            perform mend._end_redrive(r, 'halted');
            return 0;
        end if;
        allowed := least(allowed, r.canary - so_far.succeeded - so_far.under_way);
    end if;
    allowed := least(allowed, r.per_minute - so_far.this_minute);

    ids := array(
        select t.task_id
        from (
            select d.task_id from mend._redriven d
            where d.redrive_id = r.redrive_id and d.released_at is null
            -- Automatic canaries take turns, or one task with a fault of its own would keep the rest dead.
            order by
                (select s.failures from mend._task s where s.task_id = d.task_id and r.within is not null),
                d.task_id
        ) d
        cross join lateral (
            select s.task_id from mend._task s
            where s.task_id = d.task_id and mend._needs_a_person(s.state, s.verdict)
            for update skip locked
        ) t
        limit case when allowed < 0 then 0 else allowed end
    );

    update mend._redriven d
    set released_at = moment, failures = (select t.failures from mend._task t where t.task_id = d.task_id)
    where d.redrive_id = r.redrive_id and d.task_id = any (ids);
    update mend._incident i set is_on_trial = not i.is_on_trial
    where i.is_on_trial <> (r.within is not null and so_far.succeeded < r.canary)
        and i.incident_id = any (array(select distinct t.incident_id from mend._task t where t.task_id = any (ids)));
    perform mend._start_afresh(q, ids, is_redrive => r.within is null);
    if ids <> '{}' and r.within is null then
        perform mend._lift_holds(q.queue_id, r.org, r.site);
    end if;

    if not exists (select from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at is null) then
        perform mend._end_redrive(r, 'released');
    end if;
    return cardinality(ids);
end;
$$;
