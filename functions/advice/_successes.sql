-- Up to `most` tasks that succeeded between two times, latest first.
create or replace function mend._successes(q mend._queue, since timestamptz, until timestamptz, most integer)
returns setof mend._task
language sql stable as $$
    select t.* from mend._task as t
    where t.queue_id = q.queue_id and t.closed_at between since and until and t.state = 'succeeded'
        and mend._is_within(q, t.org, t.site)
    order by t.closed_at desc
    limit most;
$$;
