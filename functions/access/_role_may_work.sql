-- Whether the caller's database role inherits a live grant to work on this org and site.
create or replace function mend._role_may_work(for_org text, for_site text) returns boolean
language plpgsql stable as $$
begin
    perform from mend._grant g
    where g.scope = any (mend._enclosing(for_org, for_site)) and g.is_role and g.rank >= mend._rank('worker')
        and (g.expires_at is null or g.expires_at > mend.now())
        and pg_has_role(mend._caller(), to_regrole(quote_ident(g.principal)), 'usage')
    limit 1;
    return found;
end;
$$;
