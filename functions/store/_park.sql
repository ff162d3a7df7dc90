-- Takes locked, waiting tasks out of the way of claims, and into a line.
create or replace function mend._park(ids bigint[], line bigint) returns void
language plpgsql as $$
begin
    with parked as (
        update mend._task t set due_since = t.run_at, run_at = 'infinity', probing = null where t.task_id = any (ids)
        returning t.task_id, t.due_since
    )
    insert into mend._parked (line_id, due_since, task_id) select line, p.due_since, p.task_id from parked p
    on conflict do nothing;
end;
$$;
