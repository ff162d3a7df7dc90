create or replace function mend.advise(queue text default null, fingerprint text default null)
returns setof mend.advice
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_custom_plan set jit = off set work_mem = '64MB'
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    since constant timestamptz := mend.now() - interval '720 hours';
    q mend._queue;
    part record;
begin
    perform mend._check_fingerprint(fingerprint);
    for q in select * from mend._queues_to_read(queue, scopes) loop
        -- Each of the caller's widest scopes is advised from its own history, with statements for that scope.
        for part in
            with parts as (
                select distinct
                    coalesce(q.org, nullif(split_part(s, chr(31), 1), '')) as org,
                    coalesce(q.site, nullif(split_part(s, chr(31), 2), '')) as site
                from unnest(scopes) s
                where mend._reaches(array[s], q.org, q.site)
            )
            select * from parts p
            where not exists (
                select from parts wider
                where wider is distinct from p
                    and mend._covers(array[mend._scope(wider.org, wider.site)], p.org, p.site))
            order by p.org, p.site
        loop
            q.org := part.org;
            q.site := part.site;
            return query
            select q.name, a.finding, a.evidence, a.statement
            from (
                select * from mend._advise_on_causes(q, since, fingerprint)
                union all
                select * from mend._advise_breaker(q, since)
                union all
                select * from mend._advise_limit(q, since)
                union all
                select * from mend._advise_lease(q, since)
                union all
                select * from mend._advise_on_spending(q, since)
            ) a
            where fingerprint is null or fingerprint = any (a.fingerprints);
        end loop;
    end loop;
end;
$$;

comment on function mend.advise is
'What the last 30 days of a queue, or of every queue, say should change: each finding with its evidence and a '
'statement to paste. With `fingerprint`, only what applies to that cause. It changes nothing, and with too '
'little evidence it says nothing. Role: viewer.';
