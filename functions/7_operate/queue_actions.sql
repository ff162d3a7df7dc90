-- What an operator does to a whole queue: `pause`, `resume` and `drop_queue`. A pause is a row of `_pause` for a queue,
-- an org or a site, and acts as a gate. The row stays after `resume`, because `resumed_at` keeps the time spent paused
-- from counting towards `max_age` or a stall.

create or replace function mend.pause(
    queue text,
    reason text default null,
    org text default null,
    site text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'operator', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._set(
        'pause', 'mend._pause', q, scope, '{}',
        jsonb_build_object('paused_at', mend.now(), 'reason', mend._clean(reason, 8192)), null, reason);
    if not (mend._kind(q)).leases then
        raise notice 'the retries of queue % are paused, but its new rows still run', quote_literal(queue)
            using hint = 'pg_mend does not stand between the table and its workers. To stop those, stop the workers.';
    end if;
end;
$$;

comment on function mend.pause is
'Stops claims, hand-outs and requeues in a queue, or in one org or site of it. Failures are still '
'recorded, and the new rows of a watched or attached table still run. Role: operator.';

create or replace function mend.resume(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'operator', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    perform mend._lift_holds(q.queue_id, scope.org, scope.site);

    update mend._pause p
    set paused_at = null, reason = null, resumed_at = mend.now()
    where p.queue_id = q.queue_id and p.scope = mend._scope_key(scope.org, scope.site) and p.paused_at is not null;

    perform mend._wake_wait_lists(q.queue_id, mend._scope_key(scope.org, scope.site), 'pause');
    perform mend._refresh_queue(q, moves_gates => false);
    perform mend._log('resume', q.name, scope, reason);
end;
$$;

comment on function mend.resume is
'Ends the pause of the same org and site, and starts `max_age` afresh. Also lifts the hold that an `auth` '
'or `quota` failure put on a sweep. Role: operator.';

create or replace function mend.drop_queue(queue text, force boolean default false, reason text default null)
returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('admin');
    q mend._queue;
    open_ids bigint[];
    breakers bigint[];
    limits bigint[];
begin
    if not exists (select from mend._queue s where s.name = queue and mend._overlaps(scopes, s.org, s.site)) then
        return false;
    end if;
    q := mend._own_queue(queue, null, null);
    perform mend._require(q.queue_id <> 0, 'queue', queue, 'a queue of your own making');

    if not (mend._kind(q)).leases then
        perform mend._wrong_state(format('queue %L is attached to a table', queue), 'Call mend.detach first.');
    elsif exists (select from mend._compensation s where s.undo_queue_id = q.queue_id)
        or exists (select from mend._recovery s where s.recovery_queue_id = q.queue_id)
        or exists (select from mend._checkpoint c where c.undo_queue_id = q.queue_id and c.undo = 'pending')
        or exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.parent_id is not null and t.closed_at is null
                and t.stop_reason is distinct from 'in_doubt')
    then
        perform mend._wrong_state(
            format('queue %L runs undo or recovery tasks for another queue', queue),
            'Call mend.unset_compensation or mend.unset_recovery, and let those tasks close.');
    end if;
    open_ids := array(select t.task_id from mend._task t where t.queue_id = q.queue_id and t.closed_at is null);
    if force is not true and open_ids <> '{}' then
        perform mend._wrong_state(format('queue %L has open tasks', queue), concat(
            'Pass force => true to delete them too.',
            ' Unless you cancel them first, these stay done: ' || mend._steps_to_undo_in_words(open_ids) || '.'));
    end if;

    perform mend._warn_of_steps_to_undo(open_ids);
    perform mend._delete_work(q.queue_id);
    delete from mend._blocked_task p
    where p.wait_list_id = any (array(select l.wait_list_id from mend._wait_list l where l.queue_id = q.queue_id));
    perform mend._drop_counts(array(select b.counter_id from mend._retry_budget b where b.queue_id = q.queue_id));
    breakers := array(select g.breaker_id from mend._breaker_binding g where g.queue_id = q.queue_id);
    limits := array(select g.limit_id from mend._limit_binding g where g.queue_id = q.queue_id);
    delete from mend._queue s where s.queue_id = q.queue_id;
    perform mend._drop_unused_breakers(breakers), mend._drop_unused_limits(limits);
    perform mend._log('drop_queue', q.name, (q.org, q.site), reason, jsonb_build_object('force', force));
    return true;
end;
$$;

comment on function mend.drop_queue is
'Deletes a queue with its settings and history, and returns whether it existed. Open tasks need `force`. '
'A task that commits afterwards is deleted by the next poll. Role: admin.';

-- Deletes a queue's tasks, incidents, runs and other records of work. Its settings are deleted with its row of _queue.
create or replace function mend._delete_work(queue bigint) returns void
language plpgsql as $$
declare
    ids constant bigint[] := array(
        select t.task_id from mend._task t where t.queue_id = queue and t.closed_at is null
        union all
        select t.task_id from mend._task t where t.queue_id = queue and t.closed_at is not null);
begin
    perform mend._drop_counts(array[-queue]);
    perform mend._delete_tasks(ids) where ids <> '{}';
    delete from mend._pending_failure s where s.queue_id = queue;
    delete from mend._known_row k where k.queue_id = queue;
    delete from mend._no_progress l where l.queue_id = queue;
    delete from mend._stall s where s.queue_id = queue;
    delete from mend._incident i where i.queue_id = queue;
    delete from mend._redriven d where d.queue_id = queue;
    delete from mend._redrive r where r.queue_id = queue;
    delete from mend._pending_charge p where p.queue_id = queue;
    delete from mend._spend s where s.queue_id = queue;
    delete from mend._run r where r.queue_id = queue;
    delete from mend._run_history h where h.queue_id = queue;
    -- A page outlives its queue until its all-clear has been sent.
    perform mend._recheck_pages(array(select p.page_id from mend._page p where p.queue_id = queue));
end;
$$;
