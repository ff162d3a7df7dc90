-- The preset for Procrastinate (Python). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_procrastinate() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'procrastinate',
        'versions', 'Procrastinate 3.4 to 3.10',
        'table', 'procrastinate_jobs',
        'signatures', array['task_name queue_name status'],
        'columns', 'id status task_name queueing_lock abort_requested worker_id',
        'tables', array['procrastinate_events', 'procrastinate_workers'],
        'functions', array['procrastinate_retry_job_v2'],
        'note', 'Procrastinate stores no error, so its failures are told apart by task name only.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', $e$ status = 'failed' $e$,
            'done_when', $e$ status = 'succeeded' $e$,
            'cancelled_when', $e$ status in ('cancelled', 'aborted') or status = 'failed' and abort_requested $e$,
            'unknown_when', $e$
                status::text not in ('todo', 'doing', 'succeeded', 'failed', 'cancelled', 'aborting', 'aborted') $e$,
            'deleted_means', 'done',
            -- A job that is failed before it starts gets a 'cancelled' event.
            'failed_since', $e$
                (select max(event.at) from {procrastinate_events} as event
                where event.job_id = {table}.id and event.type in ('failed', 'cancelled')) $e$,
            -- A job is alive for as long as its worker is. The row of a dead worker may have been pruned.
            'running_since', $e$
                case when status = 'doing' then greatest(
                    (select worker.last_heartbeat from {procrastinate_workers} as worker
                    where worker.id = {table}.worker_id),
                    (select max(event.at) from {procrastinate_events} as event
                    where event.job_id = {table}.id and event.type = 'started')) end $e$,
            'kind_from', 'task_name',
            -- Only one job may wait under a queueing lock.
            'retry_query', $e$
                with superseded as (
                    update {schema}.{table} as job set status = 'cancelled'
                    from {rows} as due
                    where job.id = due.id and exists (
                        select from {schema}.{table} as twin
                        where twin.queueing_lock = due.queueing_lock and twin.status = 'todo')
                    returning job.id)
                select {schema}.procrastinate_retry_job_v2(due.id, now(), null, null, null)
                from {rows} as due where due.id not in (select id from superseded) $e$));
$$;
