create or replace function mend.drop_queue(queue text, force boolean default false, reason text default null)
returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('admin');
    q mend._queue;
    breakers bigint[];
    limits bigint[];
begin
    if not exists (select from mend._queue s where s.name = queue and mend._reaches(scopes, s.org, s.site)) then
        return false;
    end if;
    q := mend._own_queue(queue, null, null);
    perform mend._require(q.queue_id <> 0, 'queue', queue, 'a queue of your own making');

    if not (mend._door(q)).leases then
        perform mend._wrong_state(format('queue %L is attached to a table', queue), 'Call mend.detach first.');
    elsif exists (select from mend._compensation s where s.undo_queue_id = q.queue_id)
        or exists (select from mend._recovery s where s.recovery_queue_id = q.queue_id)
        or exists (select from mend._checkpoint c where c.undo_queue_id = q.queue_id and c.undo = 'pending')
        or exists (
            select from mend._task t where t.queue_id = q.queue_id and t.parent_id is not null and t.closed_at is null
        )
    then
        perform mend._wrong_state(
            format('queue %L runs undo or recovery tasks for another queue', queue),
            'Call mend.unset_compensation or mend.unset_recovery, and let those tasks close.');
    elsif force is not true
        and exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null)
    then
        perform mend._wrong_state(format('queue %L has open tasks', queue), 'Pass force => true to delete them too.');
    end if;

    perform mend._delete_work(q.queue_id);
    delete from mend._parked p
    where p.line_id = any (array(select l.line_id from mend._line l where l.queue_id = q.queue_id));
    perform mend._drop_counts(array(select b.meter_id from mend._retry_budget b where b.queue_id = q.queue_id));
    breakers := array(select g.breaker_id from mend._guard g where g.queue_id = q.queue_id);
    limits := array(select g.limit_id from mend._limited g where g.queue_id = q.queue_id);
    delete from mend._queue s where s.queue_id = q.queue_id;
    perform mend._drop_unused_breakers(breakers), mend._drop_unused_limits(limits);
    perform mend._log('drop_queue', q, reason, jsonb_build_object('force', force));
    return true;
end;
$$;

comment on function mend.drop_queue is
'Deletes a queue with its settings and history, and returns whether it existed. Open tasks need `force`. '
'A task that commits afterwards is deleted by the next poll. Role: admin.';
