-- The latest 20,000 failures, which is as far back as advice on the whole queue looks.
create or replace function mend._recent_failures(q mend._queue, since timestamptz) returns setof mend._failure
language sql stable as $$
    select f.* from mend._failure as f
    where f.queue_id = q.queue_id and f.failed_at >= since and mend._is_within(q, f.org, f.site)
    order by f.failed_at desc
    limit 20000;
$$;
