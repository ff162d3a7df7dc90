-- Ends the outages that are over, and returns how many.
--
-- It also puts right what a race between a claim and a change of settings can leave: a line that sleeps at a
-- gate which is gone, a line in a queue that no longer expects any, and a queue that expects lines and has none.
create or replace function mend._tend_gates(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    update mend._line l set look_at = moment
    where l.line_id = any (array(
        select s.line_id from mend._queue q
        join mend._line s on s.queue_id = any (array[q.queue_id]) and s.look_at > moment + interval '1 hour'
        where not q.is_paused and ((s.gate).kind <> 'circuit'
            or not exists (select from mend._circuit c where c.circuit_id = (s.gate).id offset 0))
        for update of s skip locked));

    perform mend._refresh_queue(q) from mend._queue q
    where coalesce(q.queue_id = only_queue, true) and mend._reaches(scopes, q.org, q.site)
        and not (q.is_gated or q.has_limits)
        and q.has_gates <> exists (select from mend._line l where l.queue_id = q.queue_id offset 0);
    return mend._tend_circuits(scopes, only_queue);
end;
$$;
