create or replace function mend.set_budget(
    queue text,
    amount numeric,
    per interval,
    org text default null,
    site text default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform mend._require_door(q, 'sweep'), mend._require(amount is not null, 'amount', amount, 'a number');
    perform mend._set('set_budget', 'mend._budget', q,
        jsonb_build_object('per', mend._span(coalesce(per, '0'), 'per', '1 second')),
        jsonb_build_object('amount', mend._amount(amount, 'amount')), null, reason);
end;
$$;

comment on function mend.set_budget is
'Caps what all runs of a sweep may spend in any period of length `per`. A sweep can have one budget for '
'each period. Role: admin.';
