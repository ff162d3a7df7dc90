-- Notes that locked tasks were kept by a heartbeat, or else put off. See mend._stalled_workers.
create or replace function mend._linger(ids bigint[]) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    insert into mend._lingering as l (task_id, queue_id, checkpoints, token, since, last_at)
    select t.task_id, t.queue_id, t.checkpoints, t.token, moment, moment from mend._task t where t.task_id = any (ids)
    on conflict (task_id) do update
    set checkpoints = excluded.checkpoints, token = excluded.token, last_at = moment,
        since = case when l.checkpoints = excluded.checkpoints and l.token is null then l.since else moment end
    -- One that has been put off stays so through the heartbeats of its next turn.
    where l.checkpoints <> excluded.checkpoints or excluded.token is null or l.token <> excluded.token;
end;
$$;
