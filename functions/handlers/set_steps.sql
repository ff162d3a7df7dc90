-- Runs with the caller's rights and path, so that the handlers mean what they mean to them.
create or replace function mend.set_steps(
    queue text,
    steps text[],
    handlers text[],
    run_as text default null,
    reason text default null
) returns void
language plpgsql as $$
begin
    perform mend._save_steps(
        queue, steps, array(select mend._find_handler(coalesce(h, '')) from unnest(handlers) h), run_as, reason);
end;
$$;

comment on function mend.set_steps is
'Gives a queue SQL handlers for its steps, in order. `work` runs each in a transaction of its own, '
'together with its checkpoint. Empty arrays remove them. Role: admin.';
