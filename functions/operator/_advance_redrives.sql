create or replace function mend._advance_redrives(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    r mend._redrive;
    total integer := 0;
begin
    for r in
        select * from mend._redrive s
        where s.state = 'releasing' and coalesce(s.queue_id = only_queue, true) and mend._covers(scopes, s.org, s.site)
        order by s.redrive_id
        for update skip locked
    loop
        total := total + mend._advance_redrive(r, most - total);
    end loop;
    return total;
end;
$$;
