create or replace function mend.resolve(
    task_ids bigint[] default null,
    incident_id bigint default null,
    status text default 'resolved',
    note text default null,
    all_orgs boolean default false
) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    selected constant bigint[] := mend._select_tasks(task_ids, incident_id, null, all_orgs);
    final_state constant text := mend._word(coalesce(status, 'resolved'), 'status', '{resolved,wontfix}');
    t record;
    ids bigint[] := array[]::bigint[];
begin
    perform mend._lock_tasks(selected);
    for t in
        select s.task_id, s.state, s.verdict, s.token, s.closed_at from mend._task s
        where s.task_id = any (selected)
        order by s.task_id desc
    loop
        continue when t.closed_at is not null or (task_ids is null and not mend._needs_a_person(t.state, t.verdict));
        if t.token is not null or t.state in ('recovering', 'compensating') then
            perform mend._wrong_state(
                format('task %s is %s', t.task_id, t.state), 'Wait for its outcome, or stop it with mend.cancel.');
        end if;
        ids := ids || t.task_id;
    end loop;

    perform mend._log_tasks('resolve', ids, note, jsonb_build_object('status', final_state));
    -- A dead letter has named its steps in doubt, so this is the answer to those too.
    delete from mend._doubt d
    where d.task_id = any (array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'dead'));
    perform mend._close(ids, final_state, mend._clean(note, 8192));
    return cardinality(ids);
end;
$$;

comment on function mend.resolve is
'Closes tasks as `resolved` or `wontfix` without running them, and returns how many. By incident it takes '
'those that need a person, including any waiting on `auth` or `quota`; to run those, redrive instead. '
'`all_orgs` takes in the incident''s cause in your other orgs. Role: operator.';
