-- The preset for GoodJob (Ruby). Its times are UTC, in columns with no zone. mend._presets, in presets.sql, explains
-- the keys.

create or replace function mend._preset_good_job() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'good_job',
        'versions', 'GoodJob 4',
        'table', '(.*)good_jobs',
        'signatures', array['serialized_params performed_at finished_at'],
        'columns', 'id job_class error performed_at finished_at retried_good_job_id',
        'note', 'GoodJob retries a job in Ruby, and no SQL that does the same is verified, so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            -- Version 3 left a finished row behind for each try that it retried.
            'failed_when', 'finished_at is not null and error is not null and retried_good_job_id is null',
            'done_when', 'finished_at is not null and error is null',
            'failed_since', $e$ finished_at at time zone 'UTC' $e$,
            'running_since', $e$ case when finished_at is null then performed_at at time zone 'UTC' end $e$,
            'error_from', 'error',
            'error_type_from', $e$ substring(error from '^([A-Z][^ ]*): ') $e$,
            'kind_from', 'job_class',
            'retry', false));
$$;
