-- Other causes, in any queue within `scopes`, that began within a quarter of an hour of `onset`, nearest first.
--
-- One that has an incident is known by that. Those that are only being retried are sought in a sample of each five
-- minutes, and are new if a sample of the day before lacks them. Fingerprints are dear, so failures are first grouped
-- by their words without the digits, and only the commonest groups get one.
create or replace function mend._began_with(i mend._incident, onset timestamptz, scopes text[]) returns jsonb
language plpgsql stable as $$
declare
    reach constant interval := interval '15 minutes';
    queues constant bigint[] := array(
        select q.queue_id from mend._queue q where q.queue_id <> 0 and mend._reaches(scopes, q.org, q.site));
begin
    return (
        with slices (is_before, starts, ends) as (
            select false, onset + n * interval '5 min', onset + (n + 1) * interval '5 min' from generate_series(-3, 2) n
            union all
            select true, onset - b.far::interval, onset - b.near::interval
            from (values ('30 min', '15 min'), ('1 h', '30 min'), ('4 h', '1 h'), ('24 h', '4 h')) b (far, near)
        ),
        sample as (
            select
                q.id as queue_id, bool_or(s.is_before) as is_old, min(f.failed_at) as first_at, count(*) as failures,
                min(array[f.task_id, f.seq]) as place
            from unnest(queues) q (id)
            cross join slices s
            cross join lateral (
                select * from mend._failure x
                where x.queue_id = q.id and x.failed_at >= s.starts and x.failed_at < s.ends
                    and ('' = any (scopes) or mend._covers(scopes, x.org, x.site))
                order by x.failed_at limit 100
            ) f
            group by q.id, f.error_type, f.code, f.http_status, translate(mend._head(f.message, 200), '0123456789', '')
        ),
        known as materialized (
            select s.*, mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as fingerprint
            from (
                select *, row_number() over (partition by is_old order by failures desc, place) as n from sample
                where queue_id in (select x.queue_id from sample x where not x.is_old)
            ) s
            cross join lateral (
                select * from mend._failure x where x.task_id = s.place[1] and x.seq = s.place[2] limit 1
            ) f
            where s.n <= 20
        ),
        causes as (
            select k.queue_id, k.fingerprint, min(k.first_at) as first_at, min(k.place) as place, null::bigint as id
            from known k group by 1, 2 having not bool_or(k.is_old)
            union all
            select s.queue_id, s.fingerprint, s.opened_at, null, s.incident_id
            from mend._incident s
            where s.queue_id = any (queues) and mend._sees_incident(scopes, s) and (
                s.opened_at between onset - reach and onset + reach
                or s.opened_at between i.opened_at - reach and i.opened_at + reach
                or s.closed_at is null and (s.queue_id, s.fingerprint) in (
                    select k.queue_id, k.fingerprint from known k group by 1, 2 having not bool_or(k.is_old)))
        ),
        others as (
            select c.queue_id, c.fingerprint, min(c.first_at) as first_at, min(c.place) as place, min(c.id) as id,
                count(*) over () as total
            from causes c
            where (c.queue_id, c.fingerprint) <> (i.queue_id, i.fingerprint)
            group by 1, 2
            order by abs(extract(epoch from min(c.first_at) - onset)), 1, 2
            limit 5
        )
        select jsonb_build_object('total', coalesce(max(o.total), 0), 'nearest', coalesce(jsonb_agg(
            jsonb_build_object(
                'queue', (mend._queue_by_id(o.queue_id)).name, 'fingerprint', o.fingerprint, 'incident_id', o.id,
                'first_at', date_trunc('second', o.first_at), 'cause', mend._headline(f.message, f.error_type))
            order by o.first_at, o.queue_id, o.fingerprint), '[]'))
        from others o
        left join lateral (
            select x.message, x.error_type from mend._failure x where x.task_id = o.place[1] and x.seq = o.place[2]
            union all
            select x.message, x.error_type from mend._incident s, mend._example_of(s, scopes) x
            where s.incident_id = o.id
            limit 1
        ) f on true
    );
end;
$$;
