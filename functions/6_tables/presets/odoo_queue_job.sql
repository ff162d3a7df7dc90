-- The preset for queue_job, the OCA's job queue for Odoo (Python). Odoo runs in UTC, and its columns have no zone.
-- mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_odoo_queue_job() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'odoo_queue_job',
        'versions', 'queue_job for Odoo 14 to 18',
        'table', 'queue_job',
        'signatures', array['uuid func_string model_name method_name'],
        'columns', 'id state name model_name method_name exc_name exc_message exc_info date_enqueued date_started '
            'date_done worker_pid',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            -- No column has the time of a failure, so there is no failed_since.
            'failed_when', $e$ state = 'failed' $e$,
            'done_when', $e$ state = 'done' $e$,
            'cancelled_when', $e$ state = 'cancelled' $e$,
            'unknown_when', $e$
                state not in ('wait_dependencies', 'pending', 'enqueued', 'started', 'done', 'cancelled', 'failed') $e$,
            -- Its autovacuum spares failed jobs, so only a person deletes one.
            'deleted_means', 'resolved',
            'running_since', $e$ case when state = 'started' then date_started at time zone 'UTC' end $e$,
            'error_from', 'exc_message',
            'error_type_from', 'exc_name',
            'traceback_from', 'exc_info',
            'title_from', 'name',
            'kind_from', $e$ model_name || '.' || method_name $e$,
            -- Its own requeue also zeroes `retry`, which would grant all of the job's retries again. The library's
            -- trigger tells the job runner of the change.
            'retry_set', $e$
                state = 'pending', date_enqueued = null, date_started = null, date_done = null, worker_pid = null $e$));
$$;
