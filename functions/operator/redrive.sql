create or replace function mend.redrive(
    task_ids bigint[] default null,
    incident_id bigint default null,
    queue text default null,
    canary integer default null,
    per_minute integer default null,
    dry_run boolean default false,
    class text default null,
    failed_after timestamptz default null,
    failed_before timestamptz default null,
    containing text default null,
    payload jsonb default null,
    reason text default null,
    all_orgs boolean default false
) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    return (
        select cardinality(r.tasks) from mend.redrive_tasks(
            task_ids, incident_id, queue, canary, per_minute, dry_run, class, failed_after, failed_before, containing,
            payload, reason, all_orgs) r);
end;
$$;

comment on function mend.redrive is
'Runs dead letters again, and tasks waiting on `auth` or `quota` now, with their attempts, deadline, '
'recovery and cooldown afresh. Returns how many. Select by ids, incident or queue, and filter by the last '
'failure''s `class`, time or text. With `canary` n, the rest follow once n have succeeded, and stay dead '
'if one fails. `per_minute` paces them. `payload` replaces that of a single task. `all_orgs` takes in the '
'incident''s cause in your other orgs. Role: operator.';
