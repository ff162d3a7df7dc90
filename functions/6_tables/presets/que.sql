-- The preset for Que (Ruby). A running job holds an advisory lock, which a crash releases, so none is ever stuck.
-- mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_que() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'que',
        'versions', 'Que up to 2.4, from its migration 4 on',
        'table', 'que_jobs',
        'signatures', array['job_class error_count run_at'],
        'columns', 'id job_class args run_at last_error_message last_error_backtrace finished_at expired_at',
        'note', 'Que does not store the error of a job''s last try, so the one shown is from an earlier try.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', 'expired_at is not null',
            'done_when', 'finished_at is not null',
            'deleted_means', 'done',
            'failed_since', 'expired_at',
            'error_from', 'last_error_message',
            'error_type_from', $e$ substring(last_error_message from '^([A-Z][^ ]*): ') $e$,
            'traceback_from', 'last_error_backtrace',
            'kind_from', $e$
                case when job_class like 'ActiveJob::%' then args -> 0 ->> 'job_class' else job_class end $e$,
            'retry_set', 'expired_at = null, run_at = now()'));
$$;
