-- The name that breakers and limits know a step by: a repeated step's own only if one of them names that.
create or replace function mend._gated_step(q mend._queue, name text) returns text
language plpgsql stable as $$
begin
    if name is not distinct from mend._first_of_its_name(name)
        or exists (select from mend._guard g where g.queue_id = q.queue_id and g.step = name)
        or exists (select from mend._limited g where g.queue_id = q.queue_id and g.step = name)
    then
        return name;
    end if;
    return mend._first_of_its_name(name);
end;
$$;
