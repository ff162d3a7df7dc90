-- The preset for Celery's database result backend (Python). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_celery() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'celery',
        'versions', 'Celery 5',
        'table', 'celery_taskmeta',
        'signatures', array['task_id status date_done'],
        'columns', 'task_id status date_done traceback',
        'note', 'Celery keeps only results here, and resetting one would run nothing, so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'task_id',
            'failed_when', $e$ status = 'FAILURE' $e$,
            'done_when', $e$ status = 'SUCCESS' $e$,
            'cancelled_when', $e$ status = 'REVOKED' $e$,
            -- Applications make up states of their own, such as PROGRESS, so only one with a traceback is suspect.
            'unknown_when', $e$ traceback is not null and status not in ('FAILURE', 'RETRY', 'REVOKED') $e$,
            -- Celery sends a time with a zone to a column with none, so it is stored in the session's zone.
            'failed_since', 'date_done',
            -- The result is pickled, so the error is what follows the traceback's last frame.
            'error_from', $e$ rtrim(regexp_replace(traceback, e'^.*\n +File "[^\n]*\n( [^\n]*\n)*', ''), e'\n') $e$,
            'error_type_from', $e$ substring(traceback from e'^.*\n +File "[^\n]*\n(?: [^\n]*\n)*([^ :\n]+)') $e$,
            'traceback_from', 'traceback',
            'retry', false),
        -- It is filled in only under result_extended.
        'if_column', pg_catalog.jsonb_build_object('name', pg_catalog.jsonb_build_object('kind_from', 'name')));
$$;
