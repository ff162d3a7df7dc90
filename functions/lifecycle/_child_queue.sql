-- The queue that will take the undo or recovery tasks of `q`, checked, for a caller about to link the two.
create or replace function mend._child_queue(q mend._queue, child_queue text, argument text) returns bigint
language plpgsql as $$
declare
    child constant mend._queue := mend._queue_for(child_queue, 'admin', null, null);
begin
    perform
        mend._require_door(child, 'tasks'),
        mend._require(0 not in (q.queue_id, child.queue_id), argument, child_queue, 'linked to no built-in queue'),
        mend._require(
            mend._covers(array[mend._scope(child.org, child.site)], q.org, q.site), argument, child_queue,
            'a queue that can hold these tasks: a shared one, or one of the same org and site');

    -- Two transactions could each add half of a loop. Writing the built-in queue's row makes them take turns.
    update mend._queue s set name = s.name where s.queue_id = 0;

    perform mend._require(not exists (
        with recursive links (parent, child) as (
            select s.queue_id, s.undo_queue_id from mend._compensation s
            union all
            select s.queue_id, s.recovery_queue_id from mend._recovery s
        ),
        downstream (queue_id) as (
            select child.queue_id
            union
            select l.child from downstream d join links l on l.parent = d.queue_id
        )
        select from downstream d where d.queue_id = q.queue_id
    ), argument, child_queue, format('a queue whose failures do not lead back to %L, which would form a loop', q.name));
    return child.queue_id;
end;
$$;
