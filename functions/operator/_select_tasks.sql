-- The open tasks that an operator names by ids, incident or queue; each selector given must match.
-- Ids must all be the operator's. Of an incident or a queue, they get the part within their scopes.
create or replace function mend._select_tasks(ids bigint[], incident bigint, queue text, all_orgs boolean)
returns bigint[]
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('operator');
    incidents constant bigint[] := mend._incidents_named(incident, all_orgs);
    q mend._queue;
    bad record;
    candidates bigint[];
begin
    perform
        mend._require(
            num_nonnulls(ids, incident, queue) > 0, 'selection', null::text, 'made with task_ids, incident_id or queue'
        ),
        mend._at_most('the number of task_ids', cardinality(ids), 10000);

    for bad in
        select u.id, t.task_id is not null as was_found, t.org, t.site
        from unnest(ids) u (id)
        left join mend._task t on t.task_id = any (array[u.id])
        where t.task_id is null or not mend._covers(scopes, t.org, t.site)
    loop
        perform mend._authorize(
            'operator', 'task ' || coalesce(bad.id::text, 'NULL'), bad.was_found, bad.org, bad.site);
    end loop;
    if queue is not null then
        q := mend._queue_within(queue, 'operator', scopes);
    end if;

    if incident is not null then
        candidates := array(
            select t.task_id from unnest(incidents) i
            cross join lateral (select * from mend._tasks_in(i) offset 0) t
            where mend._covers(scopes, t.org, t.site));
        if candidates = '{}' or incident = 0 then
            perform mend._incident_for(incident, must_be_open => false);
        end if;
    elsif ids is null then
        candidates := array(
            select t.task_id from mend._task t
            where t.incident_id is not null and t.closed_at is null and t.queue_id = q.queue_id
                and mend._covers(scopes, t.org, t.site));
    end if;

    return array(
        select t.task_id from mend._task t
        where t.task_id = any (coalesce(ids, candidates))
            and (incident is null or t.incident_id in (select unnest(incidents)))
            and (queue is null or t.queue_id = q.queue_id)
    );
end;
$$;
