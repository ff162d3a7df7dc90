-- The preset for Oban (Elixir). Its times are UTC, in columns with no zone. mend._presets, in presets.sql, explains the
-- keys.

create or replace function mend._preset_oban() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'oban',
        'versions', 'Oban up to 2.23, from its migration 8 on',
        'table', 'oban_jobs',
        'signatures', array['worker args state'],
        'columns', 'id state worker errors attempt max_attempts scheduled_at attempted_at discarded_at',
        'note', 'Oban''s Pruner deletes discarded jobs after 60 seconds by default, '
            'so raise its max_age above the time that a job may wait for a retry or a redrive.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', $e$ state = 'discarded' $e$,
            'done_when', $e$ state = 'completed' $e$,
            -- A worker that returns a discard, the older form of a cancellation, wants no more tries.
            'cancelled_when', $e$
                state = 'cancelled' or state = 'discarded' and errors[cardinality(errors)] ->> 'error'
                    ~ '^[*][*] [(]Oban[.]PerformError[)] [^ ]+ failed with [{]?[:]discard(,|$)' $e$,
            'unknown_when', $e$
                state::text not in (
                    'suspended', 'scheduled', 'available', 'executing', 'retryable', 'completed', 'discarded',
                    'cancelled') $e$,
            'deleted_means', 'lost',
            'failed_since', $e$ discarded_at at time zone 'UTC' $e$,
            'running_since', $e$ case when state = 'executing' then attempted_at at time zone 'UTC' end $e$,
            -- An error reads "** (Type) message". It ends where a call's arguments are listed, or at the first frame,
            -- which is an indented application, file or function. Since Elixir 1.19 a value in the message is indented
            -- too, after a colon and an empty line.
            'error_from', $e$
                rtrim(regexp_replace(
                    errors[cardinality(errors)] ->> 'error',
                    e'^[*][*] |\n\nThe following arguments were given .*|(?<!:\n)\n {4}'
                        || e'([(][a-z]|[^ \n"]+:[0-9]+: |anonymous fn|[A-Z:][A-Za-z0-9_.]*[.][^ \n(]+[(/]).*',
                    '', 'g'), e'\n') $e$,
            'error_type_from', $e$ substring(errors[cardinality(errors)] ->> 'error' from '^[*][*] [(]([^ )]+)') $e$,
            'traceback_from', $e$ errors[cardinality(errors)] ->> 'error' $e$,
            'kind_from', 'worker',
            'retry_set', $e$
                state = 'available', max_attempts = greatest(max_attempts, attempt + 1),
                scheduled_at = now() at time zone 'UTC', discarded_at = null $e$));
$$;
