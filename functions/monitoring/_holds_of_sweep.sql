-- What turns a sweep's runs away after a failure that was not one row's own. Its rows cannot be counted.
create or replace function mend._holds_of_sweep(q mend._queue, scopes text[]) returns table (
    org text, site text, step text, kind text, name text, tasks bigint, opens_at timestamptz, reason text
)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    return query
    select h.org, null::text, null::text, h.kind, null::text, 0::bigint, max(h.until), h.reason
    from (
        select r.org, r.site, r.holds_until as until,
            case when r.stop_reason = 'quota' then 'quota' else 'auth' end as kind,
            'the sweep is on hold. Once that is put right, call mend.resume.' as reason
        from mend._run r where r.queue_id = q.queue_id and r.holds_until > moment
        union all
        select r.org, r.site, r.waits_until, 'rate_limited', 'the service has asked the sweep to wait.'
        from mend._run r where r.queue_id = q.queue_id and r.waits_until > moment
    ) h
    where mend._covers(scopes, h.org, h.site)
    group by h.org, h.kind, h.reason;
end;
$$;
