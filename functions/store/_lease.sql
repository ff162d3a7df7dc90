-- Waiting to running: leases locked tasks, each under a token that has never been used, to a worker or a run.
create or replace function mend._lease(ids bigint[], holder text, length interval, run bigint default null)
returns setof mend.claimed
language plpgsql as $$
declare
    ends_at constant timestamptz := mend.now() + length;
begin
    return query
    update mend._task t
    set state = 'running', token = nextval('mend._token'), run_at = ends_at, lease = length, worker = holder,
        run_id = run
    from unnest(ids) u (task_id)
    where t.task_id = any (array[u.task_id])
    returning
        t.task_id, t.token, t.key, t.payload, t.attempt + 1,
        case when t.checkpoints = 0 then '{}' else mend._checkpoints(t.task_id) end, t.org, t.site, t.lease;
end;
$$;
