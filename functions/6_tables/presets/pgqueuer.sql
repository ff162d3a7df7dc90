-- The preset for PgQueuer (Python). mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_pgqueuer() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'pgqueuer',
        'versions', 'PgQueuer 1.6',
        'table', '(.*)pgqueuer',
        'signatures', array['entrypoint payload status'],
        'columns', 'id status entrypoint priority updated heartbeat execute_after queue_manager_id dedupe_key attempts',
        'tables', array['pgqueuer_log'],
        'note', 'PgQueuer deletes a failed job unless its entrypoint has on_failure="hold", so only those are seen.',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', $e$ status = 'failed' $e$,
            'cancelled_when', $e$ status = 'canceled' $e$,
            'unknown_when', $e$
                status::text not in ('queued', 'picked', 'successful', 'canceled', 'deleted', 'exception', 'failed')
                $e$,
            'deleted_means', 'done',
            'deleted_from', $e$
                (select case
                    when bool_or(entry.status = 'successful') then 'done'
                    when bool_or(entry.status in ('canceled', 'deleted')) then 'resolved'
                    else 'lost' end
                from {pgqueuer_log} as entry where entry.job_id = ({key})::bigint) $e$,
            'failed_since', 'updated',
            'running_since', $e$ case when status = 'picked' then heartbeat end $e$,
            'error_from', $e$
                (select entry.traceback ->> 'exception_message' from {pgqueuer_log} as entry
                where entry.job_id = {table}.id and entry.status = 'failed' order by entry.created desc limit 1) $e$,
            'error_type_from', $e$
                (select entry.traceback ->> 'exception_type' from {pgqueuer_log} as entry
                where entry.job_id = {table}.id and entry.status = 'failed' order by entry.created desc limit 1) $e$,
            'traceback_from', $e$
                (select entry.traceback ->> 'traceback' from {pgqueuer_log} as entry
                where entry.job_id = {table}.id and entry.status = 'failed' order by entry.created desc limit 1) $e$,
            'kind_from', 'entrypoint',
            -- Only one live job may have a dedupe key.
            -- Its own requeue also zeroes `attempts`, which would grant all of the job's retries again.
            'retry_query', $e$
                with superseded as (
                    update {schema}.{table} as job set status = 'canceled', updated = now()
                    from {rows} as due
                    where job.id = due.id and exists (
                        select from {schema}.{table} as twin
                        where twin.dedupe_key = due.dedupe_key and twin.id <> due.id
                            and twin.status in ('queued', 'picked'))
                    returning job.id, job.status, job.entrypoint, job.priority),
                queued as (
                    update {schema}.{table} as job
                    set status = 'queued', execute_after = now(), updated = now(), queue_manager_id = null
                    from {rows} as due where job.id = due.id and due.id not in (select id from superseded)
                    returning job.id, job.status, job.entrypoint, job.priority)
                insert into {pgqueuer_log} (job_id, status, entrypoint, priority)
                select * from superseded union all select * from queued $e$));
$$;
