create or replace function mend._mark_paired(f mend._failure) returns void
language plpgsql as $$
begin
    update mend._failure s set pairing = null where s.task_id = f.task_id and s.seq = f.seq;
end;
$$;
