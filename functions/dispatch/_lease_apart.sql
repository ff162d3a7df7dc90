-- Leases due tasks from a queue that may have suspects. A suspect goes out alone, and never to a worker that has
-- another, so a task that kills its worker costs each neighbour one attempt and not all of them.
create or replace function mend._lease_apart(
    q mend._queue, wanted integer, scopes text[], holder text, length interval, may_take_suspect boolean
)
returns setof mend.claimed
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    ids bigint[];
begin
    if exists (select from mend._suspect s where s.queue_id = q.queue_id) then
        perform mend._clear_suspects(q.queue_id);
    end if;
    if holder is not null and may_take_suspect then
        may_take_suspect := not exists (
            select from mend._suspect s
            where s.worker = holder
                and (select t.token = s.token and t.run_at > moment from mend._task t where t.task_id = s.task_id));
    end if;

    ids := mend._admit(q, wanted, scopes, may_take_suspect);
    if ids <> '{}' then
        return query select * from mend._lease(ids, holder, length);
    end if;
    if cardinality(ids) = 1 then
        update mend._suspect s set worker = holder, token = (select t.token from mend._task t where t.task_id = ids[1])
        where s.task_id = ids[1];
    end if;
end;
$$;
