-- Release 0.1's enqueue and enqueue_many call this.
create or replace function mend._enqueue(
    q mend._queue, payloads jsonb[], keys text[], due_at timestamptz, time_allowed interval, task_owner text
) returns bigint[]
language plpgsql as $$
begin
    return mend._add_tasks(q, payloads, keys, due_at, time_allowed, task_owner, null);
end;
$$;
