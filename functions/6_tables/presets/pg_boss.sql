-- The preset for pg-boss (Node). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_pg_boss() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'pg_boss',
        'versions', 'pg-boss 10 to 12',
        'table', 'job',
        -- Before version 10 its columns had no underscores.
        'signatures', array['singleton_key singleton_on keep_until', 'singletonkey singletonon keepuntil'],
        'columns', 'id name state retry_limit retry_count start_after started_on completed_on keep_until '
            'singleton_key output dead_letter policy',
        'note', 'Jobs that have a dead letter queue are left to pg-boss, which copies them there at each failure.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'name, id',
            'failed_when', $e$ state = 'failed' and dead_letter is null $e$,
            'done_when', $e$ state = 'completed' $e$,
            'cancelled_when', $e$ state = 'cancelled' $e$,
            'unknown_when', $e$
                state::text not in ('created', 'retry', 'active', 'completed', 'cancelled', 'failed') $e$,
            -- Its maintenance deletes or archives failed jobs, and those that have waited past keep_until.
            'deleted_means', 'lost',
            'failed_since', 'completed_on',
            'running_since', $e$ case when state = 'active' and dead_letter is null then started_on end $e$,
            -- Anything thrown that is not an object is kept under "value", and so are its own timeouts.
            'error_from', $e$
                coalesce(output ->> 'message', output -> 'value' ->> 'message', output ->> 'value', output::text) $e$,
            'error_type_from', $e$ output ->> 'name' $e$,
            'traceback_from', $e$ output ->> 'stack' $e$,
            'kind_from', 'name',
            -- Two policies allow no retry beside another job with its key. Each subquery matches an index.
            -- A fetch counts as a retry only if the job has started before. Past keep_until it is deleted unrun.
            'retry_query', $e$
                with superseded as (
                    update {schema}.{table} as job set state = 'cancelled', completed_on = now()
                    from {rows} as due
                    where (job.name, job.id) = (due.name, due.id) and (
                        due.policy = 'stately' and exists (
                            select from {schema}.{table} as twin
                            where twin.name = due.name and twin.policy = 'stately' and twin.state = 'retry'
                                and coalesce(twin.singleton_key, '') = coalesce(due.singleton_key, ''))
                        or due.policy = 'exclusive' and due.state = 'failed' and exists (
                            select from {schema}.{table} as twin
                            where twin.name = due.name and twin.policy = 'exclusive' and twin.state <= 'active'
                                and coalesce(twin.singleton_key, '') = coalesce(due.singleton_key, '')))
                    returning job.name, job.id)
                update {schema}.{table} as job
                set state = 'retry', completed_on = null, start_after = now(),
                    retry_limit = greatest(job.retry_limit, job.retry_count + (job.started_on is not null)::integer),
                    keep_until = now() + greatest(job.keep_until - job.start_after, interval '1 day')
                from {rows} as due
                where (job.name, job.id) = (due.name, due.id)
                    and (due.name, due.id) not in (select * from superseded) $e$));
$$;
