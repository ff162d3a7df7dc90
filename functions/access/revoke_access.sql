create or replace function mend.revoke_access(
    principal text,
    role text default null,
    org text default null,
    site text default null,
    reason text default null
) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scoped constant mend._queue := mend._scope_for('admin', org, site);
    only_rank constant integer := case when role is not null then mend._rank(mend._role(role)) end;
    revoked integer;
begin
    delete from mend._grant g
    where g.principal = revoke_access.principal
        and (only_rank is null or g.rank = only_rank)
        and mend._covers(array[mend._scope(scoped.org, scoped.site)], g.org, g.site);
    get diagnostics revoked = row_count;

    if revoked > 0 then
        perform mend._sync_privileges(array[principal]);
        perform mend._log('revoke_access', scoped, reason, jsonb_build_object('principal', principal, 'role', role));
    end if;
    return revoked;
end;
$$;

comment on function mend.revoke_access is
'Removes a principal''s grants of one role, or of all, within `org` and `site`, or everywhere. Returns '
'how many. A database role left with none loses its GRANTs too. Role: admin.';
