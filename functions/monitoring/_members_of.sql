-- The tasks of an incident that lie within `scopes`: the open ones or, once it has closed, those that closed in it.
create or replace function mend._members_of(i mend._incident, scopes text[]) returns setof bigint
language sql stable as $$
    select m.task_id from mend._incident_task as m
    where i.closed_at is null and mend._covers(scopes, i.org, null) and m.incident_id = i.incident_id
    union all
    select t.task_id from mend._tasks_in(i.incident_id) as t
    where i.closed_at is null and not mend._covers(scopes, i.org, null) and mend._covers(scopes, t.org, t.site)
    union all
    select t.task_id from mend._task as t
    where i.closed_at is not null and t.queue_id = i.queue_id and t.closed_at between i.opened_at and i.closed_at
        and t.incident_id = i.incident_id and ('' = any(scopes) or mend._covers(scopes, t.org, t.site));
$$;
