-- Looks at up to `most` incidents whose alarms are due, and reports what it did for them. That includes what the
-- failure path leaves undone rather than wait for a lock: filing tasks that have no incident, and closing an empty one.
create or replace function mend._tend_incidents(scopes text[], most integer, only_queue bigint)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    moment timestamptz;
    id bigint;
    i mend._incident;
    seen integer := mend._file_strays(0, scopes, most, only_queue);
begin
    return query select 'incidents_tended', seen::bigint;

    -- An incident that has closed sets off the alarms of those that it stood for.
    for pass in 1 .. 2 loop
        moment := mend.now();
        for id in
            select a.incident_id from mend._incident_alarm a
            left join lateral (select * from mend._incident s where s.incident_id = a.incident_id offset 0) s on true
            where a.look_at <= moment and (s.incident_id is null
                or mend._covers(scopes, s.org, null) and coalesce(s.queue_id = only_queue, true))
            order by a.look_at
            limit most - seen
        loop
            continue when not exists (
                select from mend._incident_alarm a where a.incident_id = id and a.look_at <= moment);
            select * into i from mend._incident s where s.incident_id = id for no key update skip locked;
            continue when not found and exists (select from mend._incident s where s.incident_id = id);

            -- First, so that whatever an alarm was about has committed, and is seen below.
            delete from mend._incident_alarm a
            where a.ctid = any (array(select x.ctid from mend._incident_alarm x where x.incident_id = id
                for update skip locked));
            seen := seen + 1;
            if i.closed_at is not null then
                return query select 'incidents_tended', mend._file_strays(id, scopes, most, only_queue)::bigint;
                perform mend._look_again(array(
                    select id where mend._has_open_task(id)
                    union all
                    select s.incident_id from mend._incident s where s.folded_into = id and s.closed_at is null));
            elsif i.incident_id is not null then
                return query select a, 1::bigint from mend._tend_incident(i) a where a is not null;
            end if;
        end loop;
    end loop;
    return query select 'more', 0::bigint where seen >= most;
end;
$$;
