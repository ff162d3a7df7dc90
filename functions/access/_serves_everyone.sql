-- Whether this is one of the two usual callers, who need no check on each task: a role that was itself
-- granted this rank everywhere and for good, or the owner.
create or replace function mend._serves_everyone(least_rank integer) returns boolean
language plpgsql stable as $$
begin
    perform from mend._grant g
    where g.principal = mend._caller()::text collate "default" and g.rank >= least_rank
        and g.is_role and g.org is null and g.expires_at is null;
    if found then
        return true;
    end if;
    return pg_has_role(mend._caller(), current_user, 'usage');
end;
$$;
