-- Those of the locked, due tasks that the breaker of their kind of job lets through. The rest are postponed.
create or replace function mend._admit_kinds(q mend._queue, ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    kind record;
    gate record;
    held bigint[];
begin
    for kind in
        select t.step, t.org, t.site, array_agg(t.task_id order by t.run_at) as task_ids
        from mend._task t
        where t.task_id = any (ids) and t.step is not null and t.probing is null
        group by t.step, t.org, t.site
    loop
        select * into gate from mend._gate(q, kind.step, kind.org, kind.site, null);
        continue when gate.slots is null;
        perform mend._start_probes(gate.circuit_id, kind.task_ids[1:gate.slots]);
        held := kind.task_ids[gate.slots + 1:];
        perform mend._postpone(held, gate.ask_again_at);
        ids := mend._without(ids, held);
    end loop;
    return ids;
end;
$$;
