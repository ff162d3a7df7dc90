create or replace function mend.set_retention(
    queue text,
    closed_tasks interval default null,
    failures interval default null,
    runs interval default null,
    dead_letters interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    perform mend._set('set_retention', 'mend._retention', mend._queue_for(queue, 'admin', org, site), '{}',
        jsonb_build_object(
            'closed_tasks', mend._span(closed_tasks, 'closed_tasks'),
            'failures', mend._span(failures, 'failures'),
            'runs', mend._span(runs, 'runs'),
            'dead_letters', mend._span(dead_letters, 'dead_letters', '1 second')
        ),
        reset, reason);
    if dead_letters < '1 hour' then
        raise warning 'dead letters of queue % will close as wontfix after only %', quote_literal(queue), dead_letters
            using hint = 'A number with no unit is seconds. For days, write ''30 days''.';
    end if;
end;
$$;

comment on function mend.set_retention is
'Sets how long `poll` keeps closed tasks (30 days), their failures (as long as the task) and runs (400 '
'days). Nothing of an open task is pruned. With `dead_letters`, one whose last failure is that old closes '
'as `wontfix`, which is audited; by default none does. Role: admin.';
