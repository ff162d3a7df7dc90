-- As mend._hold_lease, for the batch calls.
create or replace function mend._hold_leases(ids bigint[], tokens bigint[], other_sizes integer[] default '{}')
returns table (queue_id bigint, task_ids bigint[], places integer[])
language sql as $$
    select * from mend._lock_leases(ids, tokens, other_sizes);
$$;
