-- What enqueue and enqueue_many share once the arguments are checked. Returns an id for each payload.
create or replace function mend._add_tasks(
    q mend._queue,
    payloads jsonb[],
    keys text[],
    due_at timestamptz,
    time_allowed interval,
    task_owner text,
    once_within interval
) returns bigint[]
language plpgsql as $$
declare
    ids bigint[];
    item record;
    t mend._task;
begin
    if q.door <> 'tasks' or num_nonnulls(due_at, time_allowed, task_owner) > 0 then
        perform
            mend._require_door(q, 'tasks'),
            mend._require(due_at between '0001-01-01' and '9000-01-01', 'run_at', due_at, 'a finite time');
        time_allowed := mend._span(time_allowed, 'deadline', '1 ms');
        task_owner := mend._name(task_owner, 'owner');
    end if;

    if once_within is not null then
        once_within := mend._once_within(q, once_within, keys is not null and array_position(keys, null) is null);
    end if;

    if keys is null then
        ids := mend._insert_tasks(q, payloads, null, due_at, time_allowed, task_owner);
    else
        -- In the order of their keys, so that two batches cannot wait for each other.
        ids := array_fill(null::bigint, array[cardinality(payloads)]);
        for item in select * from unnest(payloads, keys) with ordinality u (payload, key, n) order by u.key, u.n loop
            loop
                ids[item.n] := (mend._insert_tasks(
                    q, array[item.payload], mend._key(item.key), due_at, time_allowed, task_owner))[1];
                if ids[item.n] is null then
                    select * into t from mend._task s
                    where s.task_id = (select mend._task_of_key(q.queue_id, q.org, item.key))
                        and mend._is_open(s.state);
                    continue when not found;
                else
                    exit when once_within is null;
                    -- Only now, since taking the key may have waited for that very success to commit.
                    t := mend._recent_success(q, item.key, once_within);
                    exit when t.task_id is null;
                    perform mend._delete_tasks(array[ids[item.n]]);
                end if;

                if t.site is distinct from q.site then
                    perform mend._scope_for('worker', t.org, t.site);
                end if;
                if t.state = 'dead' then
                    perform mend._wrong_state(
                        format('key %L of queue %L is a dead letter, task %s', item.key, q.name, t.task_id),
                        'Redrive or resolve it first.');
                end if;
                ids[item.n] := t.task_id;
                exit;
            end loop;
        end loop;
    end if;

    if q.channel is not null then
        perform mend._wake(q);
    end if;
    return ids;
end;
$$;
