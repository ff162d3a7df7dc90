create or replace view mend.breakers with (security_invoker = true) as
with lane as (
    select s.breaker_id, s.org, null as site, null as step from mend._breaker as s
    union
    select s.breaker_id, s.org, s.site, s.step from mend._circuit as s
)

select
    b.name,
    case when c.circuit_id is null then b.org else c.org end as org,
    coalesce(c.site, b.site) as site,
    case
        when c.circuit_id is null or c.forced = 'closed' then 'closed'
        when c.probe_at > mend.now() then 'open'
        when mend._is_caught_up(c.circuit_id) then 'closed'
        else 'half_open'
    end as state,
    c.forced is not null as forced,
    case when (c.forced is distinct from 'closed') then c.opened_at end as opened_at,
    nullif(c.probe_at, 'infinity') as probe_at,
    array(
        select concat_ws('/', q.name, g.step)
        from mend._guard as g
        inner join mend._queue as q on g.queue_id = q.queue_id
        where g.breaker_id = b.breaker_id
        order by q.name, g.step -- noqa: RF01
    ) as guards,
    c.step,
    case when c.forced is null then c.credit end as admits
from mend._breaker as b
inner join lane on b.breaker_id = lane.breaker_id
left join mend._circuit as c
    on b.breaker_id = c.breaker_id and coalesce(lane.org, '') = coalesce(c.org, '')
        and coalesce(lane.site, '') = coalesce(c.site, '') and coalesce(lane.step, '') = coalesce(c.step, '');

comment on view mend.breakers is
'A row for each breaker, and one more for each org, site or step that has a circuit of its own.';
comment on column mend.breakers.name is 'The breaker.';
comment on column mend.breakers.org is 'The organization that this row is about; null for everyone.';
comment on column mend.breakers.site is 'The site, if any.';
comment on column mend.breakers.state is
'`open`, `half_open` (it admits probes, or is in its slow start) or `closed` (it holds nothing back).';
comment on column mend.breakers.forced is 'Whether `force_breaker` holds it so.';
comment on column mend.breakers.opened_at is 'When it opened.';
comment on column mend.breakers.probe_at is 'When it admits probes.';
comment on column mend.breakers.guards is 'The queues and steps behind it.';
comment on column mend.breakers.step is 'The step or kind of job that this row is about, if any.';
comment on column mend.breakers.admits is 'Until an outage is over, how many starts its successes have earned.';
