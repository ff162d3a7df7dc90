-- Moves locked, open tasks to an incident, or out of any. Returns the incidents that they left.
create or replace function mend._set_incident(ids bigint[], incident bigint) returns bigint[]
language plpgsql as $$
declare
    left_behind bigint[];
begin
    with moving as materialized (
        select t.task_id, t.incident_id from mend._task t
        where t.task_id = any (ids) and t.incident_id is distinct from incident
    ),
    moved as (
        update mend._task t set incident_id = incident from moving g where t.task_id = any (array[g.task_id])
    ),
    gone as (
        delete from mend._incident_task m
        where m.ctid = any (array(
            select mend._membership(g.incident_id, g.task_id) from moving g where g.incident_id is not null))
    ),
    joined as (
        insert into mend._incident_task select incident, g.task_id from moving g where incident is not null
    )
    select array_agg(distinct g.incident_id) into left_behind from moving g where g.incident_id is not null;
    return left_behind;
end;
$$;
