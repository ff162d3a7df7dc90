create or replace function mend.unset_compensation(
    queue text,
    step text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return mend._unset('unset_compensation', 'mend._compensation', mend._queue_for(queue, 'admin', org, site),
        jsonb_build_object('step', step), reason);
end;
$$;

comment on function mend.unset_compensation is
'Removes a step''s undo. Compensation that has begun goes on. Role: admin.';
