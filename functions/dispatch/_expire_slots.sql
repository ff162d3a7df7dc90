-- A worker that was killed keeps its slot until its lease is expired, which cannot wait for a poller or for the
-- task's turn among the due. Returns whether that freed any.
create or replace function mend._expire_slots(gate mend._gate) returns boolean
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    holders constant bigint[] := (
        select m.task_ids from mend._meter m where m.limit_id = gate.id and m.part = gate.part);
    lapsed record;
begin
    for lapsed in
        select t.queue_id, array_agg(t.task_id) as ids
        from (
            select s.task_id, s.queue_id from mend._task s
            where s.task_id = any (holders) and s.token is not null and s.run_at <= moment
            for update skip locked
        ) t
        group by t.queue_id
    loop
        perform mend._expire(mend._queue_by_id(lapsed.queue_id), lapsed.ids);
    end loop;
    return found;
end;
$$;
