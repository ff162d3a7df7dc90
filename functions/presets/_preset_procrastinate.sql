-- Procrastinate (Python). mend._presets explains the keys.
create or replace function mend._preset_procrastinate() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'procrastinate',
        'versions', 'Procrastinate 3.4 to 3.10',
        'table', 'procrastinate_jobs',
        'marks', array['task_name queue_name status'],
        'columns', 'id status task_name queueing_lock abort_requested worker_id',
        'tables', array['procrastinate_events', 'procrastinate_workers'],
        'functions', array['procrastinate_retry_job_v2', 'procrastinate_finish_job_v1'],
        'note', 'Procrastinate stores no error, so its failures are told apart by task name only.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', $e$ status = 'failed' $e$,
            'done_when', $e$ status = 'succeeded' $e$,
            -- Only one job may wait under a queueing lock, and that one will do the work.
            'cancelled_when', $e$
                status in ('cancelled', 'aborted') or status = 'failed' and (abort_requested or exists (
                    select from {schema}.{table} as twin
                    where twin.queueing_lock = {table}.queueing_lock and twin.status = 'todo')) $e$,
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
            -- A stuck job whose queueing lock has been taken cannot wait again, so it is ended.
            'retry_query', $e$
                select case
                    when job.status = 'doing' and exists (
                        select from {schema}.{table} as twin
                        where twin.queueing_lock = job.queueing_lock and twin.status = 'todo')
                    then {schema}.procrastinate_finish_job_v1(job.id, 'aborted', false)
                    else {schema}.procrastinate_retry_job_v2(job.id, now(), null, null, null) end
                from {rows} as job $e$));
$$;
