-- New tasks, already leased to a run: inserting and then leasing would write each row twice.
-- A key that has an open task is left out.
create or replace function mend._insert_leased(q mend._queue, run bigint, keys text[], versions text[])
returns setof mend.claimed
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    return query
    insert into mend._task as t (
        task_id, queue_id, org, site, key, run_id, state, token, lease, run_at, created_at,
        deadline, deadline_at, warn_at)
    overriding system value
    select
        k.task_id, q.queue_id, q.org, q.site, k.key, run, 'running', nextval('mend._token'), q.lease, moment + q.lease,
        moment, q.deadline, moment + q.deadline, moment + q.deadline * 0.8
    from mend._take_keys(q, keys, versions) k
    returning t.task_id, t.token, t.key, t.payload, 1, '{}'::jsonb, t.org, t.site, t.lease;
end;
$$;
