create or replace view mend.queues with (security_invoker = true) as
select
    q.name as queue,
    q.org,
    q.site,
    q.door,
    q.owner,
    q.lease,
    q.deadline,
    q.handler,
    q.run_as,
    q.notify,
    quote_ident(s.schema_name) || '.' || quote_ident(s.table_name) as source,
    q.is_paused and exists (
        select from mend._pause as p
        where p.queue_id = q.queue_id and p.paused_at is not null
    ) as paused
from mend._queue as q
left join mend._source as s on q.queue_id = s.queue_id;

comment on view mend.queues is 'The queues that the caller can use.';
comment on column mend.queues.queue is 'The name of the queue.';
comment on column mend.queues.org is 'The organization, if any.';
comment on column mend.queues.site is 'The site, if any.';
comment on column mend.queues.door is
'How work enters: `tasks` (enqueued or reported), `table` (watched or attached) or `sweep`.';
comment on column mend.queues.owner is 'Who answers for it.';
comment on column mend.queues.lease is 'How long a claim lasts without a heartbeat.';
comment on column mend.queues.deadline is 'The default deadline of its tasks.';
comment on column mend.queues.handler is 'The SQL function that `work` runs.';
comment on column mend.queues.run_as is 'The login that serves its table or handler.';
comment on column mend.queues.notify is 'Whether new tasks wake listening workers.';
comment on column mend.queues.source is 'The watched or attached table, or the source of the sweep.';
comment on column mend.queues.paused is 'Whether it is paused, in whole or for an org or site.';
