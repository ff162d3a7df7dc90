-- The poller's maintenance of gates, which ends the outages that are over. It also repairs what a race between a claim
-- and a change of settings can leave behind: a wait list whose check_at is far off although its gate is gone, a queue
-- whose has_gates disagrees with whether it has wait lists, and a running task with no slot of a new limit. For
-- `offset 0` and the like, see "Planner idioms" in docs/CONTRIBUTING.md.

-- Returns how many outages it has ended. It takes a fifth of a statement_timeout at most.
create or replace function mend._process_gates(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    ends_at constant timestamptz := mend._stop_at(mend._statement_timeout() / 5);
begin
    -- Only circuits are looked up. The list of any other gate is made due regardless, which costs one extra check.
    update mend._wait_list l set check_at = now
    where l.wait_list_id = any (array(
        select s.wait_list_id from mend._queue q
        join mend._wait_list s on s.queue_id = any (array[q.queue_id]) and s.check_at > now + interval '1 hour'
        where not q.is_paused and ((s.gate).kind <> 'circuit'
            or not exists (select from mend._circuit c where c.circuit_id = (s.gate).id offset 0))
        order by random() limit mend._items_before(ends_at, '100 us')
        for update of s skip locked));

    perform mend._refresh_queue(q) from mend._queue q
    where coalesce(q.queue_id = only_queue, true) and mend._overlaps(scopes, q.org, q.site)
        and not (q.is_gated or q.has_limits)
        and q.has_gates <> exists (select from mend._wait_list l where l.queue_id = q.queue_id offset 0);
    perform mend._recount_limits(scopes, ends_at);
    return mend._process_circuits(scopes, only_queue, ends_at);
end;
$$;
