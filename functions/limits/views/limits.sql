create or replace view mend.limits with (security_invoker = true) as
select
    l.name,
    l.org,
    l.site,
    l.per,
    l.concurrency,
    l.rate,
    l.period,
    array(
        select concat_ws('/', q.name, g.step)
        from mend._limited as g
        inner join mend._queue as q on g.queue_id = q.queue_id
        where g.limit_id = l.limit_id
        order by q.name, g.step -- noqa: RF01
    ) as guards
from mend._limit as l;

comment on view mend.limits is 'A row for each limit. `holds` says which are holding work back.';
comment on column mend.limits.name is 'The limit.';
comment on column mend.limits.org is 'The organization, if any.';
comment on column mend.limits.site is 'The site, if any.';
comment on column mend.limits.per is '`org`, `site` or `step`, if each has the limit to itself.';
comment on column mend.limits.concurrency is 'How many may run at once.';
comment on column mend.limits.rate is 'How many may start in a period.';
comment on column mend.limits.period is 'That period.';
comment on column mend.limits.guards is 'The queues and steps under it.';
