-- The preset for DBOS workflows. mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_dbos() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'dbos',
        'versions', 'DBOS up to 3.9',
        'table', 'workflow_status',
        'signatures', array['workflow_uuid executor_id authenticated_user'],
        'columns', 'workflow_uuid status name error updated_at',
        'note', 'DBOS replays the stored error of a workflow that is reset, or never starts it, '
            'so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'workflow_uuid',
            'failed_when', $e$ status in ('ERROR', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED') $e$,
            'done_when', $e$ status = 'SUCCESS' $e$,
            'cancelled_when', $e$ status = 'CANCELLED' $e$,
            'failed_since', 'to_timestamp(updated_at / 1000.0)',
            -- The serializer is the application's choice. Python's default, a pickle in base64, cannot be read.
            'error_from', $e$
                case
                    when status <> 'ERROR' then status
                    when error !~ '^gA[A-Za-z0-9+/=]+$'
                    then coalesce(substring(error from e'"message": ?"(([^"\\\\]|\\\\.)*)"'), error)
                end $e$,
            'error_type_from', $e$ substring(error from '"name": ?"([^"]*)"') $e$,
            'kind_from', 'name',
            'retry', false),
        -- Versions that have it also move updated_at when a finished workflow's attributes change.
        'if_column', pg_catalog.jsonb_build_object('completed_at', pg_catalog.jsonb_build_object(
            'failed_since', 'to_timestamp(coalesce(completed_at, updated_at) / 1000.0)')));
$$;
