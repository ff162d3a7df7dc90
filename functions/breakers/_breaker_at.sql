-- The breaker that has been set for exactly this queue, org, site and step, if any.
create or replace function mend._breaker_at(q mend._queue, for_step text) returns bigint
language sql stable as $$
    select g.breaker_id from mend._guard as g
    where g.queue_id = q.queue_id and g.scope = mend._scope(q.org, q.site) and g.step is not distinct from for_step;
$$;
