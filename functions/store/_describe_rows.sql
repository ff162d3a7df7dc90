-- Gives locked tasks what their rows now say of them. `details` runs parallel to `ids`.
create or replace function mend._describe_rows(ids bigint[], details mend._details[]) returns void
language plpgsql as $$
begin
    update mend._task t
    set title = coalesce(left(u.title, 1000), t.title), owner = coalesce(left(u.owner, 200), t.owner), step = u.kind
    from rows from (unnest(ids), unnest(details)) u (task_id)
    where t.task_id = any (array[u.task_id]) and (t.title, t.owner, t.step) is distinct from (u.title, u.owner, u.kind);
end;
$$;
