-- All that the floors below the doors know of them. Whatever else differs is in the door's own folder.
--
--   leases     Work goes out on a lease. Otherwise a poll puts it back in the application's table.
--   has_runs   Work goes out only during a run, which is charged for it.
--   policy     The default policy.
--   the rest   Words for messages.
create or replace function mend._door(q mend._queue) returns mend._traits
language sql immutable as $$
    select case q.door
        when 'table' then row(
            false, false, row(3, 'exponential', '00:02', 2, '01:00', 0.1, '72:00', true),
            'attached to a table', 'that table, and mend.poll puts failed rows back', 'A poll puts its row back'
        )::mend._traits
        when 'sweep' then row(
            true, true, row(5, 'fixed', '12:00', 2, null, 0, null, true),
            'a sweep', 'mend.start_run and mend.next_items', 'A run picks its row'
        )::mend._traits
        else row(
            true, false, row(3, 'exponential', '00:02', 2, '01:00', 0.1, '72:00', true),
            'neither attached to a table nor a sweep', 'mend.enqueue and mend.claim', 'A worker claims it'
        )::mend._traits
    end;
$$;
