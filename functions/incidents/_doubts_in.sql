-- The steps in doubt that an incident holds.
create or replace function mend._doubts_in(incident bigint) returns setof mend._doubt
language sql stable as $$
    select d.* from mend._incident_task as m
    cross join lateral (
        select * from mend._doubt as s where s.task_id = m.task_id
        union all
        select * from mend._doubt as s where s.stand_in_id = m.task_id
    ) as d
    where m.incident_id = incident;
$$;
