-- Raises an alert for each of a queue's stalls that is new, and another for each that is over. Returns how many.
create or replace function mend._notice_stalls(q mend._queue) returns integer
language plpgsql as $$
declare
    stalls constant mend._stalled[] := array(select s from mend._stalls(q, array['']) s);
    s mend._stalled;
    known mend._stall;
    total integer := 0;
begin
    -- NOT IN is hashed, and there can be a stall for each org.
    for s in
        select * from unnest(stalls) u
        where (coalesce(u.org, ''), u.cause) not in (
            select coalesce(k.org, ''), k.cause from mend._stall k where k.queue_id = q.queue_id)
    loop
        insert into mend._stall (queue_id, org, cause, noticed_at) values (q.queue_id, s.org, s.cause, mend.now())
        on conflict do nothing
        returning * into known;
        continue when not found;
        perform mend._alert(
            case when s.cause = 'pause' then 'pause_reminder' else 'stalled' end, q, s.org, q.site, null,
            mend._in_a_sentence(s),
            jsonb_strip_nulls(jsonb_build_object('cause', s.cause, 'since', s.since, 'task_id', s.task_id)));
        total := total + 1;
    end loop;

    for known in
        delete from mend._stall k
        where k.queue_id = q.queue_id
            and (coalesce(k.org, ''), k.cause) not in (select coalesce(u.org, ''), u.cause from unnest(stalls) u)
        returning *
    loop
        -- Whoever ends a pause knows of it.
        perform mend._alert(
            'stall_cleared', q, known.org, q.site, null,
            format(
                'The stall (%s) is over, %s after its alert',
                known.cause, mend._in_words(mend.now() - known.noticed_at)),
            jsonb_build_object('cause', known.cause))
        where known.cause <> 'pause';
        total := total + 1;
    end loop;
    return total;
end;
$$;
