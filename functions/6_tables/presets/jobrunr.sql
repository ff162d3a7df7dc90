-- The preset for JobRunr (Java). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_jobrunr() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'jobrunr',
        'versions', 'JobRunr up to 8.7',
        'table', '(.*)jobrunr_jobs',
        'signatures', array['jobasjson jobsignature state'],
        'columns', 'id jobasjson jobsignature state updatedat',
        'note', 'JobRunr takes a job''s state from JSON in the format of the application''s serializer, '
            'so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            -- A job that it will retry by itself is SCHEDULED.
            'failed_when', $e$ state = 'FAILED' $e$,
            'done_when', $e$ state = 'SUCCEEDED' $e$,
            'cancelled_when', $e$ state = 'DELETED' $e$,
            'unknown_when', $e$
                state not in ('AWAITING', 'SCHEDULED', 'ENQUEUED', 'PROCESSING', 'SUCCEEDED', 'DELETED', 'FAILED') $e$,
            -- A running job's heartbeat moves updatedat. Older versions write it in the JVM's zone, so it is not the
            -- failed_since, where it could make a new failure look older than the watch.
            'running_since', $e$ case when state = 'PROCESSING' then updatedat end $e$,
            'error_from', format(piece.detail, 'exceptionMessage'),
            'error_type_from', format(piece.detail, 'exceptionType'),
            'traceback_from', format(piece.detail, 'stackTrace'),
            'kind_from', $e$ split_part(jobsignature, '(', 1) $e$,
            'retry', false))
    from (
        -- The last entry is the present state. PostgreSQL cannot read JSON that has an escaped zero byte anywhere.
        select $e$ replace(jobasjson, e'\\u0000', e'\\u0020')::json -> 'jobHistory' -> -1 ->> %L $e$ as detail
    ) as piece;
$$;
