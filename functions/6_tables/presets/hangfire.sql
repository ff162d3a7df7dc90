-- The preset for Hangfire on Hangfire.PostgreSql (.NET). A job's row names its present state, and a row of the table
-- `state` has that state's time and details. mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_hangfire() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'hangfire',
        'versions', 'Hangfire.PostgreSql up to 1.21',
        'table', 'job',
        'signatures', array['stateid statename invocationdata arguments expireat'],
        'columns', 'id stateid statename invocationdata',
        'tables', array['state'],
        'note', 'Hangfire runs the application''s filters at each change of a job''s state, so it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            -- A job that it will retry by itself is Scheduled or Enqueued.
            'failed_when', $e$ statename = 'Failed' $e$,
            'done_when', $e$ statename = 'Succeeded' $e$,
            'cancelled_when', $e$ statename = 'Deleted' $e$,
            'unknown_when', $e$
                statename not in ('Awaiting', 'Scheduled', 'Enqueued', 'Processing', 'Succeeded', 'Deleted', 'Failed')
                $e$,
            'failed_since', piece.since,
            'running_since', format($e$ case when statename = 'Processing' then %s end $e$, piece.since),
            'error_from', format(piece.detail, 'ExceptionMessage'),
            'error_type_from', format(piece.detail, 'ExceptionType'),
            'traceback_from', format(piece.detail, 'ExceptionDetails'),
            -- The class and the method. The class is followed by a comma and its assembly.
            'kind_from', $e$
                substring(invocationdata::text from '"Type": ?"([^",]*)') || '.'
                || substring(invocationdata::text from '"Method": ?"([^"]*)') $e$,
            'retry', false))
    from (
        select
            '(select entry.createdat from {state} as entry where entry.id = {table}.stateid)' as since,
            -- Older schemas keep it as text, and PostgreSQL cannot read JSON that has an escaped zero byte anywhere.
            $e$ (select replace(entry.data::text, e'\\u0000', e'\\u0020')::json ->> %L
                from {state} as entry where entry.id = {table}.stateid) $e$ as detail
    ) as piece;
$$;
