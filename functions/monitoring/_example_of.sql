-- A failure that shows an incident's cause: the one that opened it, unless its task has moved on, it is pruned or it
-- is another site's. Then it is the last failure of one of the incident's tasks.
create or replace function mend._example_of(i mend._incident, scopes text[]) returns mend._failure
language plpgsql stable as $$
declare
    f mend._failure;
begin
    select x.* into f
    from (
        select i.task_id where exists (
            select from (select * from mend._task s where s.task_id = i.task_id offset 0) t
            where t.incident_id = i.incident_id
                and (t.closed_at is null or i.closed_at is not null) and mend._covers(scopes, t.org, t.site))
        union all
        (select m from mend._members_of(i, scopes) m limit 5)
    ) c (task_id)
    cross join lateral (
        select * from mend._failure s where s.task_id = c.task_id
        order by (s.task_id, s.seq) = (i.task_id, i.failure_seq) desc, s.seq desc limit 1
    ) x
    limit 1;
    if not found then
        select * into f from mend._failure s
        where s.task_id = i.task_id and s.seq = i.failure_seq and mend._covers(scopes, s.org, s.site);
    end if;
    return f;
end;
$$;
