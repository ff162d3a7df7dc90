-- The preset for Solid Queue (Ruby). The zone of its times is a setting of the application. mend._presets, in
-- presets.sql, explains the keys.

create or replace function mend._preset_solid_queue() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'solid_queue',
        'versions', 'Solid Queue 1',
        'table', '(.*)solid_queue_failed_executions',
        'signatures', array['job_id error'],
        'columns', 'job_id error created_at',
        'tables', array['solid_queue_jobs'],
        'note', 'Solid Queue decides in Ruby whether a retried job is ready, blocked or scheduled, '
            'so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'job_id',
            'failed_when', 'true',
            -- Retrying or discarding a job deletes the row, and a job that fails again gets a new one.
            'deleted_means', 'resolved',
            'failed_since', 'created_at',
            -- PostgreSQL cannot read JSON that has an escaped zero byte anywhere.
            'error_from', $e$ replace(error, e'\\u0000', e'\\u0020')::json ->> 'message' $e$,
            'error_type_from', $e$ replace(error, e'\\u0000', e'\\u0020')::json ->> 'exception_class' $e$,
            'traceback_from', $e$
                (select string_agg(frame, e'\n') from json_array_elements_text(
                    nullif(replace({table}.error, e'\\u0000', e'\\u0020')::json ->> 'backtrace', '')::json) as frame)
                $e$,
            'kind_from', '(select job.class_name from {solid_queue_jobs} as job where job.id = {table}.job_id)',
            'retry', false));
$$;
