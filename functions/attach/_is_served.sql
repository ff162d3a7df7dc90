create or replace function mend._is_served(t mend._task, queue bigint, scopes text[]) returns boolean
language sql immutable as $$
    select coalesce(
        t.queue_id = queue and t.state in ('waiting', 'running')
        and ('' = any (scopes) or mend._covers(scopes, t.org, t.site)),
        false
    );
$$;
