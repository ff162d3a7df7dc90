-- Every way in which a queue's work stops moving with no incident to show for it. Whatever is listed here raises an
-- alert. It also fails the health check `stalled`, unless it is a pause or a poller that is not running, which has a
-- check of its own. Queue 0 stands for the poller itself.
create or replace function mend._stalls(q mend._queue, scopes text[]) returns setof mend._stalled
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    patience constant interval := least(
        (mend._ladder_for(q.queue_id, q.org, q.site)).stalled_after,
        (select min(l.stalled_after) from mend._ladder l where l.queue_id = q.queue_id));
begin
    if q.queue_id = 0 then
        return query select * from mend._stalled_poller() where '' = any (scopes);
        return;
    end if;

    return query
    select s.* from (
        select * from mend._stalled_backlog(q, scopes, moment - patience) where not (mend._door(q)).has_runs
        union all
        select * from mend._stalled_sweep(q, scopes, moment - patience) where (mend._door(q)).has_runs
        union all
        select * from mend._stalled_workers(q, scopes, moment - patience) where (mend._door(q)).leases
        union all
        -- Until it is looked at, a failed row is no task, and so in no backlog.
        select q.org, 'table', coalesce(l.looked_at, q.door_opened_at), null::bigint,
            format('Its table is not looked at, since role %I does not call mend.poll', q.run_as)
        from mend._watch w
        left join mend._look l on l.queue_id = w.queue_id
        where w.queue_id = q.queue_id and mend._covers(scopes, q.org, q.site) and not mend._is_attended(q)
        union all
        select p.org, 'pause', min(p.paused_at), null::bigint,
            concat('It is still paused', ' for ' || p.org, ' (' || min(p.reason) || ')')
        from mend._pause p
        where q.is_paused and p.queue_id = q.queue_id and p.paused_at is not null
            and mend._covers(scopes, p.org, p.site)
        group by p.org
    ) s
    where s.since + (mend._ladder_for(q.queue_id, s.org, q.site)).stalled_after <= moment;
end;
$$;
