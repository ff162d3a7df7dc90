-- Puts locked tasks behind all that are due now.
create or replace function mend._send_to_back(ids bigint[]) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    update mend._task t set run_at = greatest(t.run_at, moment) where t.task_id = any (ids);
end;
$$;
