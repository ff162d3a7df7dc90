-- Makes tasks for source rows, already leased: inserting and then leasing would write each row twice.
create or replace function mend._lease_new_items(q mend._queue, r mend._run, keys text[], versions text[])
returns mend.claimed[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    handed mend.claimed[];
begin
    with leased as (
        insert into mend._task (
            queue_id, org, site, key, long_key, version, run_id, state, token, lease, run_at, created_at,
            deadline, deadline_at, warn_at)
        select
            q.queue_id, r.org, r.site,
            mend._indexable(u.key), nullif(u.key, mend._indexable(u.key)), u.version, r.run_id,
            'running', nextval('mend._token'), q.lease, moment + q.lease, moment,
            q.deadline, moment + q.deadline, moment + q.deadline * 0.8
        from unnest(keys, versions) u (key, version)
        on conflict (key, coalesce(org, ''), queue_id) where key is not null and closed_at is null do nothing
        returning task_id, token, coalesce(long_key, key) as key
    )
    select array_agg(row(l.task_id, l.token, l.key, null, 1, '{}', r.org, r.site, q.lease)::mend.claimed)
    into handed
    from leased l;
    return handed;
end;
$$;
