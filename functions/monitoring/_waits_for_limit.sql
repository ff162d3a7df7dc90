-- Whether a limit explains why tasks of this org, site and step have not started: it has no room, or it ran out of
-- starts after `since`. Starts come back before a worker or a poll does, and that gap is nobody's fault.
create or replace function mend._waits_for_limit(
    q mend._queue, for_org text, for_site text, steps text[], since timestamptz
)
returns boolean
language plpgsql as $$
begin
    return q.has_limits and exists (
        select from unnest(mend._gates(q, for_org, for_site, steps, false)) g
        where g.kind = 'limit' and ((mend._limit_room(g.id, g.part, 1, '{}')).slots = 0 or exists (
            select from mend._limit l
            join mend._meter m on m.limit_id = l.limit_id and m.part = g.part
            join mend._start s on s.limit_id = m.limit_id and s.part = m.part
            where l.limit_id = g.id and s.place <= m.started - l.rate and s.started_at + l.period > since)));
end;
$$;
