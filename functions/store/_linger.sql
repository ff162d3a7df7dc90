-- Notes that locked tasks were kept by a heartbeat, or else put off, unless that is known. See mend._stalled_workers.
create or replace function mend._linger(ids bigint[]) returns void
language plpgsql as $$
begin
    insert into mend._lingering as l (task_id, queue_id, checkpoints, token, since)
    select t.task_id, t.queue_id, t.checkpoints, t.token, mend.now() from mend._task t where t.task_id = any (ids)
    on conflict (task_id) do update
    set checkpoints = excluded.checkpoints, token = excluded.token, since = excluded.since
    -- One that has been put off stays so through the heartbeats of its next turn.
    where l.checkpoints <> excluded.checkpoints or l.token is not null and l.token is distinct from excluded.token;
end;
$$;
