-- How many may start under one part of a limit.
create or replace function mend._limit_room(id bigint, for_part text, wanted integer, starting bigint[])
returns mend._room
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    l mend._limit;
    m mend._meter;
    oldest mend._start;
    room mend._room;
begin
    select * into l from mend._limit s where s.limit_id = id;
    select * into m from mend._meter s where s.limit_id = id and s.part = for_part;
    room.opens_at := moment;

    -- Only when they might all be taken is it worth finding out which are.
    room.slots := l.concurrency - coalesce(cardinality(m.task_ids), 0);
    if room.slots < wanted then
        room.slots := greatest(l.concurrency - cardinality((mend._slots_taken(m, starting)).task_ids), 0);
    end if;

    if l.rate is not null then
        select * into oldest from mend._start s
        where s.limit_id = id and s.part = for_part and s.started_at > moment - l.period
        order by s.started_at, s.place
        limit 1;
        if l.rate - coalesce(m.started - oldest.place, 0) <= coalesce(room.slots, l.rate) then
            room.slots := greatest(l.rate - coalesce(m.started - oldest.place, 0), 0)::integer;
            room.opens_at := coalesce(oldest.started_at, moment) + l.period;
        end if;
    end if;
    return room;
end;
$$;
