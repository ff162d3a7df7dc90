-- Raises for something that the caller may not act on. What they cannot see reads as missing.
create or replace function mend._refuse(role text, what text, visible boolean) returns void
language plpgsql as $$
begin
    if visible or mend._scopes(role) = '{}' then
        perform mend._forbid(role, what);
    end if;
    raise exception '% does not exist', what
        using errcode = 'MN002',
            hint = coalesce(mend._near(what),
                'The views queues, tasks, incidents, breakers, redrives and run_stats list what there is.');
end;
$$;
