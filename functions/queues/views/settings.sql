create or replace view mend.settings with (security_invoker = true) as
with setting (queue_id, kind, fields) as (
    select s.queue_id, 'policy', to_jsonb(s) from mend._policy as s
    union all
    select s.queue_id, 'rule', to_jsonb(s) from mend._rule as s
    union all
    select s.queue_id, 'escalation', to_jsonb(s) from mend._ladder as s
    union all
    select s.queue_id, 'auto_redrive', to_jsonb(s) from mend._auto_redrive as s
    union all
    select s.queue_id, 'retry_budget', to_jsonb(s) from mend._retry_budget as s
    union all
    select s.queue_id, 'budget', to_jsonb(s) from mend._budget as s
    union all
    select s.queue_id, 'retention', to_jsonb(s) from mend._retention as s
    union all
    select s.queue_id, 'source', to_jsonb(s) || coalesce(to_jsonb(w) - 'given', '{}')
    from mend._source as s left join mend._watch as w on s.queue_id = w.queue_id
    union all
    select s.queue_id, 'step', to_jsonb(s) from mend._step as s
    union all
    select s.queue_id, 'pause', to_jsonb(s) from mend._pause as s where s.paused_at is not null
    union all
    select s.queue_id, 'breaker', to_jsonb(b) || to_jsonb(s)
    from mend._guard as s inner join mend._breaker as b on s.breaker_id = b.breaker_id
    union all
    select s.queue_id, 'limit', to_jsonb(l) || to_jsonb(s)
    from mend._limited as s inner join mend._limit as l on s.limit_id = l.limit_id
    union all
    select s.queue_id, 'compensation', to_jsonb(s) || jsonb_build_object('undo_queue', q.name)
    from mend._compensation as s left join mend._queue as q on s.undo_queue_id = q.queue_id
    union all
    select s.queue_id, 'recovery', to_jsonb(s) || jsonb_build_object('recovery_queue', q.name)
    from mend._recovery as s left join mend._queue as q on s.recovery_queue_id = q.queue_id
)

select
    q.name as queue,
    s.fields ->> 'org' as org,
    s.fields ->> 'site' as site,
    s.kind,
    jsonb_strip_nulls(s.fields)
    - '{queue_id,org,site,scope,meter_id,breaker_id,undo_queue_id,recovery_queue_id,last_oid}'::text[]
    - '{generation,limit_id}'::text[] as fields
from setting as s
inner join mend._queue as q on s.queue_id = q.queue_id;

comment on view mend.settings is 'Everything that has been set on each queue, as it was given.';
comment on column mend.settings.queue is 'The name of the queue.';
comment on column mend.settings.org is 'The organization, if any.';
comment on column mend.settings.site is 'The site, if any.';
comment on column mend.settings.kind is
'`policy`, `rule`, `escalation`, `breaker`, `limit`, `retry_budget`, `budget`, `retention`, `compensation`, '
'`recovery`, `auto_redrive`, `step`, `source` or `pause`.';
comment on column mend.settings.fields is 'The fields set.';
