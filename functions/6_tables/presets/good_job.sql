-- The preset for GoodJob (Ruby). The zone of its times is a setting of the application. mend._presets, in presets.sql,
-- explains the keys.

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
            -- A person discarded it.
            'cancelled_when', $e$ finished_at is not null and starts_with(error, 'GoodJob::Job::DiscardJobError') $e$,
            'failed_since', 'finished_at',
            'running_since', 'case when finished_at is null then performed_at end',
            'error_from', 'error',
            'error_type_from', $e$ substring(error from '^([A-Z][^ ]*): ') $e$,
            'kind_from', 'job_class',
            'retry', false),
        -- Event 5 is a discard, by a person or by the job's discard_on. Retries that ran out are event 4.
        'if_column', pg_catalog.jsonb_build_object('error_event', pg_catalog.jsonb_build_object(
            'cancelled_when', 'finished_at is not null and error is not null and error_event = 5',
            'unknown_when', 'error_event not between 0 and 5')));
$$;
