-- For a change of ladder, which may bring any incident of its queue and org forward.
create or replace function mend._look_again_in(q mend._queue) returns void
language plpgsql as $$
begin
    perform mend._look_again(array(
        select i.incident_id from mend._incident i
        where q.org is null and i.queue_id = q.queue_id and i.closed_at is null
        union all
        select i.incident_id from mend._incident i
        where i.org = q.org and i.closed_at is null and (i.queue_id = q.queue_id) is true));
end;
$$;
