-- Notes that tasks have started under a locked part of a limit.
create or replace function mend._pass_limit(gate mend._gate, ids bigint[], starting bigint[]) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    l mend._limit;
    m mend._meter;
begin
    select * into l from mend._limit s where s.limit_id = gate.id;
    select * into m from mend._meter s where s.limit_id = gate.id and s.part = gate.part;
    if not found then
        return;
    end if;

    if l.concurrency is not null then
        -- Free slots are cleared out when there is no more room, and now and then so that the list stays short.
        if cardinality(m.task_ids) + cardinality(ids) > l.concurrency or m.started % 64 + cardinality(ids) >= 64 then
            select * into m.task_ids, m.steps from mend._slots_taken(m, starting);
        end if;
        m.task_ids := m.task_ids || ids;
        m.steps := m.steps || array_fill(gate.step, array[cardinality(ids)]);
    end if;
    if l.rate is not null then
        delete from mend._start s
        where s.limit_id = gate.id and s.part = gate.part and s.started_at <= moment - l.period;
        insert into mend._start (limit_id, part, started_at, place) values (gate.id, gate.part, moment, m.started);
    end if;

    update mend._meter s
    set started = s.started + cardinality(ids), task_ids = m.task_ids, steps = m.steps
    where s.limit_id = gate.id and s.part = gate.part;
end;
$$;
