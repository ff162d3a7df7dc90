-- Marks runs that will never finish: nothing is out on a live lease, and nothing has been heard for an
-- hour, or for one lease past the time limit. Their counts stay. Returns how many.
create or replace function mend._abandon_runs(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    abandoned bigint[];
begin
    with ended as (
        update mend._run r
        set status = 'abandoned', finished_at = r.active_at
        where r.run_id = any (array(
            select s.run_id
            from mend._queue q
            join mend._run s on s.queue_id = q.queue_id and s.finished_at is null
            where q.queue_id between coalesce(only_queue, 0) and coalesce(only_queue, 9223372036854775807)
                and mend._covers(scopes, s.org, s.site)
                and (
                    s.active_at + greatest(q.lease, '1 hour') <= moment
                    or (s.ends_at is not null and greatest(s.ends_at, s.active_at) + q.lease <= moment)
                )
                and not exists (
                    select from mend._leased_items(q.queue_id) t where t.run_id = s.run_id and t.run_at > moment
                )
            for no key update of s skip locked
        ))
        returning r.run_id
    )
    select array(select e.run_id from ended e) into abandoned;

    delete from mend._rested x where x.run_id = any (abandoned);
    return cardinality(abandoned);
end;
$$;
