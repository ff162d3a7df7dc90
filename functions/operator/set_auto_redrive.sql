create or replace function mend.set_auto_redrive(
    queue text,
    every interval default null,
    canary integer default null,
    within interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform mend._require(canary >= 1, 'canary', canary, 'at least 1'), mend._require_redrivable(q, false);
    perform mend._set('set_auto_redrive', 'mend._auto_redrive', q, '{}',
        jsonb_build_object(
            'every', mend._span(every, 'every', '1 second'),
            'canary', canary,
            'within', mend._span(within, 'within', '1 second')
        ),
        reset, reason);
end;
$$;

comment on function mend.set_auto_redrive is
'Has `poll` redrive `canary` (1) dead letters of each open incident every `every` (1 hour), and the rest if those '
'succeed. It never revives a task that first failed more than `within` (3 days) ago, went stale, was compensated or '
'has a deadline. Role: admin.';
