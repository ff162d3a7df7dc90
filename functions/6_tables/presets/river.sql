-- The preset for River (Go). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_river() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'river',
        'versions', 'River up to 0.43, from its migration 6 on',
        'table', 'river_job',
        'signatures', array['kind args state'],
        'columns', 'id state kind errors attempt max_attempts scheduled_at attempted_at finalized_at metadata '
            'unique_key unique_states',
        'functions', array['river_job_state_in_bitmask'],
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', $e$ state = 'discarded' $e$,
            'done_when', $e$ state = 'completed' $e$,
            -- Also a job that was asked to stop, and a unique one that River discarded in favor of another.
            'cancelled_when', $e$
                state = 'cancelled'
                or state in ('running', 'discarded') and metadata ->> 'cancel_attempted_at' is not null
                or state = 'discarded' and metadata ->> 'unique_key_conflict' is not null $e$,
            'unknown_when', $e$
                state::text not in (
                    'available', 'cancelled', 'completed', 'discarded', 'pending', 'retryable', 'running', 'scheduled')
                $e$,
            -- Its cleaner deletes discarded jobs, after a week by default.
            'deleted_means', 'lost',
            'failed_since', 'finalized_at',
            'running_since', $e$ case when state = 'running' then attempted_at end $e$,
            'error_from', $e$ errors[cardinality(errors)] ->> 'error' $e$,
            'traceback_from', $e$ nullif(errors[cardinality(errors)] ->> 'trace', '') $e$,
            'kind_from', 'kind',
            -- Another job may have taken its unique key. A check ties finalized_at to the state.
            'retry_query', $e$
                with superseded as (
                    update {schema}.{table} as job set state = 'cancelled', finalized_at = now()
                    from {rows} as due
                    where job.id = due.id and exists (
                        select from {schema}.{table} as twin
                        where twin.unique_key = due.unique_key and twin.id <> due.id
                            and twin.unique_states is not null and due.unique_states is not null
                            and {schema}.river_job_state_in_bitmask(twin.unique_states, twin.state))
                    returning job.id)
                update {schema}.{table} as job
                set state = 'available', max_attempts = greatest(job.max_attempts, job.attempt + 1),
                    scheduled_at = now(), finalized_at = null
                from {rows} as due where job.id = due.id and due.id not in (select id from superseded) $e$));
$$;
