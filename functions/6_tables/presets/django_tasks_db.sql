-- The preset for the database backend of Django's tasks. mend._presets, in presets.sql, explains the keys.

create or replace function mend._preset_django_tasks_db() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'django_tasks_db',
        'versions', 'django-tasks-db up to 0.13, from its migration 0012 on',
        'table', 'django_tasks_database_dbtaskresult',
        'signatures', array['task_path args_kwargs status'],
        'columns', 'id status task_path started_at finished_at exception_class_path traceback',
        'settings', pg_catalog.jsonb_build_object(
            'key_from', 'id',
            'failed_when', $e$ status = 'FAILED' $e$,
            -- Its migration 0018 renamed SUCCEEDED.
            'done_when', $e$ status in ('SUCCESSFUL', 'SUCCEEDED') $e$,
            'unknown_when', $e$ status not in ('READY', 'NEW', 'RUNNING', 'FAILED', 'SUCCESSFUL', 'SUCCEEDED') $e$,
            -- Its command prune_db_task_results deletes failed tasks too.
            'deleted_means', 'lost',
            'failed_since', 'finished_at',
            'running_since', $e$ case when status = 'RUNNING' then started_at end $e$,
            -- What follows the last frame.
            'error_from', $e$ rtrim(regexp_replace(traceback, e'^.*\n +File "[^\n]*\n( [^\n]*\n)*', ''), e'\n') $e$,
            'error_type_from', $e$ regexp_replace(exception_class_path, '^builtins[.]', '') $e$,
            'traceback_from', 'traceback',
            'kind_from', 'task_path',
            'retry_set', $e$ status = 'READY', started_at = null, finished_at = null $e$));
$$;
