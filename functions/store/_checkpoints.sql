-- The steps of a task that are done, with their results.
create or replace function mend._checkpoints(id bigint) returns jsonb
language plpgsql stable as $$
begin
    return (
        select coalesce(jsonb_object_agg(c.step, c.result), '{}')
        from mend._checkpoint c
        where c.task_id = id and coalesce(c.undo, '') not in ('undone', 'resolved')
    );
end;
$$;
