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
            -- RETRIES_EXCEEDED is the former name of the last.
            'failed_when', $e$ status in ('ERROR', 'RETRIES_EXCEEDED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED') $e$,
            'done_when', $e$ status = 'SUCCESS' $e$,
            'cancelled_when', $e$ status = 'CANCELLED' $e$,
            'unknown_when', $e$
                status not in (
                    'ENQUEUED', 'DELAYED', 'PENDING', 'SUSPENDED', 'SUCCESS', 'CANCELLED', 'ERROR', 'RETRIES_EXCEEDED',
                    'MAX_RECOVERY_ATTEMPTS_EXCEEDED') $e$,
            'failed_since', 'to_timestamp(updated_at / 1000.0)',
            'error_from', format(piece.message, 'error'),
            'error_type_from', format(piece.error_type, 'error'),
            'kind_from', 'name',
            'retry', false),
        -- Versions that have it also move updated_at when a finished workflow's attributes change.
        'if_column', pg_catalog.jsonb_build_object('completed_at', pg_catalog.jsonb_build_object(
            'failed_since', 'to_timestamp(coalesce(completed_at, updated_at) / 1000.0)')),
        -- Workflows that ended before this table was added still have their error in the old column.
        'if_table', pg_catalog.jsonb_build_object('workflow_output', pg_catalog.jsonb_build_object(
            'error_from', format(piece.message, piece.moved_error),
            'error_type_from', format(piece.error_type, piece.moved_error))))
    from (
        select
            -- The serializer is the application's choice. Python's default, a pickle in base64, cannot be read.
            $e$ case
                when status <> 'ERROR' then status
                when %1$s !~ '^gA[A-Za-z0-9+/=]+$'
                then coalesce(substring(%1$s from e'"message": ?"(([^"\\\\]|\\\\.)*)"'), %1$s)
            end $e$ as message,
            $e$ substring(%s from '"name": ?"([^"]*)"') $e$ as error_type,
            $e$coalesce(
                (select outcome.error from {workflow_output} as outcome
                where outcome.workflow_uuid = {table}.workflow_uuid),
                error)$e$ as moved_error
    ) as piece;
$$;
