-- The poller's jobs that touch only pg_mend's own tables, in order.
create or replace function mend._chores() returns text[]
language sql immutable as $$
    select array[
        'fingerprinted', 'orphans_deleted', 'expired', 'deadline_warned', 'doubts_told', 'outages_ended', 'redriven',
        'auto_redriven', 'incidents_tended', 'runs_abandoned', 'pruned', 'stalls_noticed'
    ];
$$;
