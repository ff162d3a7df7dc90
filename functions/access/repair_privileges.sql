create or replace function mend.repair_privileges(reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scoped constant mend._queue := mend._scope_for('admin', null, null);
    repaired constant integer := mend._repair_privileges(null);
begin
    perform mend._log('repair_privileges', scoped, reason, jsonb_build_object('repaired', repaired));
    return repaired;
end;
$$;

comment on function mend.repair_privileges is
'Makes the GRANTs that roles with access lack, and revokes the stray privileges that `health` names. Returns '
'how many it changed. Role: admin, everywhere.';
