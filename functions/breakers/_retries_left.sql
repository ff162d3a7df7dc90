create or replace function mend._retries_left(budget mend._retry_budget) returns bigint
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    this_bucket constant timestamptz := mend._bucket('1 minute', moment);
begin
    return budget.min_per_minute + (
        select floor(coalesce(sum(
            t.successes * budget.ratio - t.retries
            - case
                when t.bucket = this_bucket and t.generation = budget.generation and t.backend <> pg_backend_pid()
                    then t.reserved
                else 0
            end
        ), 0))::bigint
        from mend._tally t
        where t.meter_id = budget.meter_id and t.org = '' and t.bucket > moment - interval '1 minute'
    );
end;
$$;
