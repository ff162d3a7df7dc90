create or replace function mend._retries_left(budget mend._retry_budget) returns bigint
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - interval '1 minute';
begin
    return budget.min_per_minute + (
        select floor(coalesce(sum(t.successes) * budget.ratio - sum(t.retries), 0))::bigint
        from mend._tally t
        where t.meter_id = budget.meter_id and t.org = '' and t.bucket > since
    );
end;
$$;
