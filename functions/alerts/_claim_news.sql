-- Claims due alerts, and at once completes those that are no news: of an incident that has closed, or of a cause that
-- their reader has been paged about. Returns the rest.
create or replace function mend._claim_news(max_alerts integer, worker text) returns mend.claimed[]
language plpgsql as $$
declare
    claimed mend.claimed[];
    stale bigint[];
begin
    loop
        claimed := array(select c from mend.claim('mend.alerts', max_alerts, worker) c);
        stale := array(
            select c.task_id from unnest(claimed) c
            where mend._incident_of_alert(c.payload) is not null and not exists (
                select from mend._incident i
                where i.incident_id = mend._incident_of_alert(c.payload) and (i.closed_at is null) is true offset 0));
        stale := stale || mend._told_already(
            array(select c.task_id from unnest(claimed) c where c.task_id <> all (stale)));
        if stale = '{}' then
            return claimed;
        end if;

        perform mend.complete_many(array_agg(c.task_id), array_agg(c.token))
        from unnest(claimed) c where c.task_id = any (stale);
        claimed := array(select c from unnest(claimed) c where c.task_id <> all (stale));
        exit when cardinality(claimed) > 0;
    end loop;
    return claimed;
end;
$$;
