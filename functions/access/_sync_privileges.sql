-- Gives or takes the GRANTs of these database roles, after their access has changed.
-- Not for gateways: it runs REVOKE.
create or replace function mend._sync_privileges(roles text[]) returns void
language plpgsql as $$
declare
    member regrole;
begin
    for member in
        select r.oid::regrole from pg_roles r
        where r.rolname = any (roles) and not pg_has_role(r.oid, current_user, 'usage')
            and not exists (select from mend._grant g where g.is_role and g.principal = r.rolname::text)
            and not exists (select from mend._gateway w where r.rolname::text = any (w.roles))
    loop
        execute format('revoke all on all routines in schema mend from %s', member);
        execute format('revoke all on all tables in schema mend from %s', member);
        execute format('revoke all on schema mend from %s', member);
    end loop;
    -- A gateway's user has none.
    perform mend._repair_privileges(roles) where exists (select from pg_roles r where r.rolname = any (roles));
end;
$$;
