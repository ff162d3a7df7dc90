-- mend._lease for the everyday claim, which nothing holds back: finds and leases the longest due tasks in one
-- statement. One that needs the watchdog is left alone, and makes this come up short.
create or replace function mend._lease_due(
    queue bigint, wanted integer, since timestamptz, moment timestamptz, holder text, length interval
)
returns setof mend.claimed
language plpgsql as $$
begin
    return query
    update mend._task t
    set state = 'running', token = nextval('mend._token'), run_at = moment + length, lease = length, worker = holder
    from (
        select s.ctid, mend._is_overdue(s.state, s.stale_at, s.deadline_at, moment) as is_overdue
        from mend._task s
        where s.queue_id = queue and s.closed_at is null and s.run_at between since and moment
        order by s.run_at, s.task_id
        limit wanted
        for update skip locked
    ) due
    where t.ctid = due.ctid and not due.is_overdue
    returning
        t.task_id, t.token, t.key, t.payload, t.attempt + 1,
        case when t.checkpoints = 0 then '{}' else mend._checkpoints(t.task_id) end, t.org, t.site, t.lease;
end;
$$;
