-- The half of attach and create_sweep that needs the owner's rights.
create or replace function mend._save_source(queue text, door text, s mend._source, run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._own_queue(queue, null, null);
begin
    perform
        mend._word(door, 'door', '{table,sweep}'),
        mend._require(
            q.org is null or s.org_column is null,
            'org_column', s.org_column, 'left out, since the queue has an org');

    -- This can be called directly, so nothing in `s` is taken on trust.
    s := mend._amend_source(s, mend._relation(s), '{}', null);
    s.failed_statuses := array(select unnest(s.failed_statuses));
    s.done_statuses := array(select unnest(s.done_statuses));
    perform mend._require_rights(s), mend._open_door(q, door, s, run_as);

    if door = 'table' and exists (
        select from mend._source x
        where x.queue_id <> q.queue_id
            and (x.schema_name, x.table_name, x.status_column) = (s.schema_name, s.table_name, s.status_column)
    ) then
        perform mend._wrong_state(
            format('table %I.%I is attached to another queue', s.schema_name, s.table_name),
            'Call mend.detach on that one first.');
    end if;

    perform mend._log(case door when 'table' then 'attach' else 'create_sweep' end, q, reason,
        to_jsonb(s) - 'queue_id' - 'last_oid' || jsonb_build_object('run_as', run_as));
end;
$$;
