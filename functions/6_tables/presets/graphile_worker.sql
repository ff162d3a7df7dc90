-- The preset for Graphile Worker (Node). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_graphile_worker() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'graphile_worker',
        'versions', 'Graphile Worker 0.16 to 0.18',
        -- It was `jobs` before 0.16. Today's view of that name lacks these columns.
        'table', '_private_jobs|jobs',
        'signatures', array['job_queue_id task_id is_available revision'],
        'columns', 'id job_queue_id task_id run_at attempts max_attempts last_error created_at updated_at key '
            'locked_at locked_by',
        'tables', array['_private_tasks', '_private_job_queues'],
        'note', 'Graphile Worker''s tables have row security and no policies, so run_as must be their owner.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', 'attempts >= max_attempts and locked_at is null',
            -- To replace or remove a job that has started, it uses up the attempts and clears the key.
            -- That moves updated_at, which workers and the statement below never do.
            'cancelled_when', 'attempts >= max_attempts and key is null and updated_at > created_at',
            'deleted_means', 'done',
            -- No column has the time of the failure, but run_at is that time plus the backoff.
            'failed_since', $e$ run_at - exp(least(attempts, 10)) * interval '1 second' $e$,
            'running_since', 'locked_at',
            'error_from', 'last_error',
            'kind_from', '(select task.identifier from {_private_tasks} as task where task.id = {table}.task_id)',
            -- A stuck job also holds the lock of its named queue.
            'retry_query', $e$
                with released as (
                    update {schema}.{table} as job
                    set max_attempts = greatest(job.max_attempts, job.attempts + 1), run_at = now(), locked_at = null,
                        locked_by = null
                    from {rows} as due where job.id = due.id
                    returning due.job_queue_id, due.locked_by)
                update {_private_job_queues} as queue set locked_at = null, locked_by = null
                from released where queue.id = released.job_queue_id and queue.locked_by = released.locked_by $e$));
$$;
