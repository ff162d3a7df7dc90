-- The queue that undoes a step of this task, if any does.
create or replace function mend._undo_queue(t mend._task, name text) returns bigint
language plpgsql stable as $$
begin
    return (
        select s.undo_queue_id from unnest(mend._enclosing(t.org, t.site)) o (scope)
        cross join lateral (
            select * from mend._compensation x where x.queue_id = t.queue_id and x.scope = o.scope offset 0
        ) s
        where s.step in (name, mend._first_of_its_name(name))
        order by s.step = name desc, s.site nulls last, s.org nulls last
        limit 1
    );
end;
$$;
