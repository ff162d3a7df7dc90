-- Release 0.1's enqueue and enqueue_many call this.
create or replace function mend._enqueue(
    q mend._queue, payloads jsonb[], keys text[], due_at timestamptz, time_allowed interval, task_owner text
) returns bigint[]
language plpgsql as $$
begin
    return mend._add_tasks(q, payloads, keys, due_at, time_allowed, task_owner, null);
end;
$$;

-- As mend._hold_lease, for `begin_step`. A step that has any gate is asked about again at once.
create or replace function mend._gate(
    q mend._queue, for_step text, for_org text, for_site text, probing bigint,
    out slots integer, out circuit_id bigint, out ask_again_at timestamptz
)
language sql as $$
    select
        case when mend._gates(q, for_org, for_site, array[for_step], false) <> '{}' then 0 end, probing, mend.now();
$$;

-- A call of release 0.1 that waited for the upgrade goes on in its old body, which calls this by name.
create or replace function mend._hold_lease(id bigint, given_token bigint) returns mend._task
language sql as $$
    select mend._lock_lease(id, given_token);
$$;

-- As mend._hold_lease, for the batch calls.
create or replace function mend._hold_leases(ids bigint[], tokens bigint[], other_sizes integer[] default '{}')
returns table (queue_id bigint, task_ids bigint[], places integer[])
language sql as $$
    select * from mend._lock_leases(ids, tokens, other_sizes);
$$;

-- As mend._hold_lease. Any hold sends that release's `claim` on to mend._admit.
create or replace function mend._holds(queue bigint, for_step text) returns text[]
language sql immutable as $$
    select array[queue::text, for_step];
$$;

-- As mend._hold_lease, for `begin_step`. Its mend._gate gives no probes to start.
create or replace function mend._start_probes(id bigint, ids bigint[]) returns bigint[]
language sql immutable as $$
    select case when id is null then ids end;
$$;

-- As mend._hold_lease. A refusal sends that release's `claim` on to mend._admit.
create or replace function mend._take_retry(queue bigint) returns boolean
language sql immutable as $$
    select queue is null;
$$;
