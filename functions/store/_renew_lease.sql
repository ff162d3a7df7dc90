-- Starts the lease of a locked task afresh, and returns when it now ends.
create or replace function mend._renew_lease(id bigint, length interval, out ends_at timestamptz)
language plpgsql as $$
begin
    ends_at := mend.now() + length;
    update mend._task t set run_at = ends_at, lease = length where t.task_id = id;
end;
$$;
