create or replace function mend._tally_retries(budget mend._retry_budget, n integer) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    loop
        update mend._tally t
        set retries = t.retries + n
        where (t.meter_id, t.org, t.bucket, t.backend)
            = (budget.meter_id, '', mend._bucket('1 minute', moment), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(budget.meter_id, '', '1 minute', moment);
    end loop;
end;
$$;
