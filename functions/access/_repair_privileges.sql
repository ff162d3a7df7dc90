-- Mends the privileges of these roles, or with null of everyone, and returns how many it changed.
-- Only what is wrong is touched, because pg_dump omits the grants on whatever an extension's upgrade granted on.
-- Not for gateways: it runs GRANT and REVOKE.
create or replace function mend._repair_privileges(roles text[]) returns integer
language plpgsql as $$
declare
    command text;
    repaired integer := 0;
begin
    for command in select f.command from mend._privilege_faults(roles) f order by f.is_stray desc, f.command loop
        -- The names come from the catalog, already quoted.
        perform 'pragma:disable:security_warnings';
        execute command;
        repaired := repaired + 1;
    end loop;
    return repaired;
end;
$$;
