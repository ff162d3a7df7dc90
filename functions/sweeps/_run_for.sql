-- A run that the caller works for. With `must_be_running` it is also locked.
create or replace function mend._run_for(id bigint, must_be_running boolean) returns mend._run
language plpgsql as $$
declare
    r mend._run;
begin
    select * into r from mend._run s where s.run_id = id;
    perform mend._authorize('worker', 'run ' || coalesce(id::text, 'NULL'), found, r.org, r.site);

    if must_be_running then
        select * into r from mend._run s where s.run_id = id for no key update;
        if r.status <> 'running' then
            perform mend._wrong_state(
                format('run %s has ended as %s', id, r.status), 'Start another with mend.start_run.');
        end if;
    end if;
    return r;
end;
$$;
