create or replace function mend.set_escalation(
    queue text,
    targets text[] default null,
    after interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null,
    acknowledged_for interval default null,
    stalled_after interval default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform mend._require(
        cardinality(targets) <= 20 and coalesce(array_ndims(targets), 1) = 1, 'targets', targets::text,
        'a list of up to 20 names') where targets is not null;
    perform mend._name(coalesce(t, ''), 'a target') from unnest(targets) t;
    perform mend._set('set_escalation', 'mend._ladder', q, '{}',
        jsonb_build_object(
            'targets', targets,
            'after', mend._span(after, 'after', '1 ms'),
            'acknowledged_for', mend._span(acknowledged_for, 'acknowledged_for', '1 minute'),
            'stalled_after', mend._span(stalled_after, 'stalled_after', '1 minute')
        ),
        reset, reason);
    perform mend._look_again_in(q);
end;
$$;

comment on function mend.set_escalation is
'Sets who hears of an incident, in order, and how long each has to acknowledge it before the next does. '
'The defaults are `{owner}` and 4 hours; with `{}` the queue raises no alert at all. An acknowledgement lasts for '
'`acknowledged_for` (7 days). Work that has not moved for `stalled_after` (23 hours) raises an alert. Role: admin.';
