-- The preset for delayed_job on Active Record (Ruby). The zone of its times is a setting of the application.
-- mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_delayed_job() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'delayed_job',
        'versions', 'delayed_job 4.1',
        'table', '(.*)delayed_jobs',
        'signatures', array['handler attempts run_at locked_by'],
        'columns', 'id handler last_error run_at locked_at locked_by failed_at',
        'note', 'delayed_job deletes a failed job unless Delayed::Worker.destroy_failed_jobs is false.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', 'failed_at is not null',
            'deleted_means', 'done',
            'failed_since', 'failed_at',
            -- A failed job keeps its lock.
            'running_since', 'case when failed_at is null then locked_at end',
            -- What comes before the first frame.
            'error_from', $e$ regexp_replace(last_error, e'\n[^\n]+[0-9][:]in .*', '') $e$,
            'traceback_from', 'last_error',
            -- The handler is YAML: of an Active Job, of a delayed method call, or of any object.
            'kind_from', $e$
                coalesce(
                    substring(handler from e'\n +job_class: ([^\n]+)'),
                    substring(handler from e'\nmethod_name: :([^\n]+)'),
                    substring(handler from e'!ruby/[a-z]+:([^ \n]+)')) $e$,
            -- The job has run, so its run_at is already past, whatever its zone.
            'retry_set', 'failed_at = null, locked_at = null, locked_by = null'));
$$;
