-- The preset for Laravel's record of failed jobs (PHP). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_laravel() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'laravel',
        'versions', 'Laravel up to 13, with the database-uuids driver',
        'table', '(.*)failed_jobs',
        'signatures', array['connection queue payload failed_at'],
        'columns', 'uuid payload exception failed_at',
        'note', 'Laravel retries a job in PHP, on a queue that may not be in this database, so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'uuid',
            'failed_when', 'true',
            -- queue:retry and queue:forget delete the row, and a job that fails again gets a new one.
            'deleted_means', 'resolved',
            -- It is in the application's zone.
            'failed_since', 'failed_at',
            -- PHP prints "Type: message in file:line", and then the trace.
            'error_from', $e$ regexp_replace(exception, e' in [^ \n]+:[0-9]+\nStack trace:.*', '') $e$,
            'error_type_from', $e$ substring(exception from e'^[^ :\n]+') $e$,
            'traceback_from', 'exception',
            -- Not read as JSON: serialized PHP has zero bytes, which PostgreSQL's parser refuses.
            'kind_from', $e$ replace(substring(payload::text from '"displayName": ?"([^"]*)"'), e'\\\\', e'\\') $e$,
            'retry', false));
$$;
