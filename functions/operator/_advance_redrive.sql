-- Releases as many of a locked redrive's tasks as its canary and its rate now allow. Returns how many.
create or replace function mend._advance_redrive(r mend._redrive, most integer) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    canaries record;
    is_trial boolean := r.canary is not null and not r.has_passed;
    allowed bigint := most::bigint;
    ids bigint[];
begin
    if is_trial then
        select
            count(*) filter (where t.state = 'succeeded' and t.failures = d.failures) as succeeded,
            count(*) filter (where t.failures > d.failures or t.state = 'dead') as failed,
            count(*) filter (where t.closed_at is null) as under_way
        into canaries
        from mend._redriven d
        join mend._task t on t.task_id = any (array[d.task_id])
        where d.redrive_id = r.redrive_id and d.released_at is not null;

        is_trial := canaries.succeeded < r.canary;
        if not is_trial then
            update mend._redrive s set has_passed = true where s.redrive_id = r.redrive_id;
        elsif canaries.failed > 0 then
            perform mend._end_redrive(r, 'halted');
            return 0;
        else
            allowed := least(allowed, r.canary - canaries.succeeded - canaries.under_way);
        end if;
    end if;
    if r.per_minute is not null then
        -- Minutes count from the start, so a poll that comes a little early still gets a whole minute's share.
        allowed := least(allowed, r.per_minute - (
            select count(*) from mend._redriven d
            where d.redrive_id = r.redrive_id and d.released_at >= date_bin('1 minute', moment, r.started_at)));
    end if;

    ids := mend._next_to_release(r, allowed, takes_turns => is_trial and r.within is not null);
    if ids <> '{}' then
        update mend._redriven d
        set released_at = moment, failures = (select t.failures from mend._task t where t.task_id = d.task_id)
        -- A join could be planned to search the ids once for each row, if the table was small at its last analysis.
        where d.ctid = any (array(
            select (
                select s.ctid from mend._redriven s
                where s.redrive_id = r.redrive_id and s.task_id = u.id and s.released_at is null)
            from unnest(ids) u (id)));
        update mend._incident i set is_on_trial = not i.is_on_trial
        where i.is_on_trial <> (r.within is not null and is_trial) and i.incident_id = any (array(
            select distinct t.incident_id from mend._task t where t.task_id = any (ids)));
        perform mend._start_afresh(q, ids, is_redrive => r.within is null);
        perform mend._lift_holds(q.queue_id, r.org, r.site) where r.within is null;
    end if;

    if not exists (select from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at is null) then
        perform mend._end_redrive(r, 'released');
    end if;
    return cardinality(ids);
end;
$$;
