-- The failures whose fingerprints the poller has yet to save, with each distinct text read once.
-- The default guess of 1,000 rows would have a caller read all tasks, once for each queue.
create or replace function mend._unread_failures(queue bigint, scopes text[], since timestamptz)
returns table (task_id bigint, org text, failed_at timestamptz, fingerprint text)
language plpgsql stable rows 1 as $$
begin
    return query
    with texts as materialized (
        select mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as cause,
            array_agg(f.task_id) as task_ids, array_agg(f.org) as orgs, array_agg(f.failed_at) as times
        from mend._failure f
        where f.queue_id = queue and f.fingerprint is null and f.failed_at >= since
            and mend._covers(scopes, f.org, f.site)
        group by f.message, f.error_type, f.code, f.http_status
    )
    select u.*, x.cause from texts x, unnest(x.task_ids, x.orgs, x.times) u;
end;
$$;
