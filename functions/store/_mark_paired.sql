-- The last failure of each of these locked tasks has now been told twice, so another report is another attempt.
create or replace function mend._mark_paired(ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._failure f set pairing = null where f.task_id = any (ids) and f.pairing is distinct from null;
end;
$$;
