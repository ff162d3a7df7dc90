-- Lets up to `wanted` tasks out of the lines whose gates have room, looking at `most` lines, those longest
-- unattended first. They still have to pass every gate. Returns how many lines it looked at.
create or replace function mend._serve_lines(q mend._queue, wanted integer, scopes text[], most integer) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    line mend._line;
    room mend._room;
    released integer;
    looked_at integer := 0;
begin
    for line in
        select * from mend._line l
        where l.queue_id = q.queue_id and l.look_at <= moment
        order by l.look_at
        limit most
    loop
        exit when wanted <= 0;
        perform from mend._line l where l.line_id = line.line_id for update skip locked;
        continue when not found;
        looked_at := looked_at + 1;

        room := mend._room_at(line.gate, wanted, '{}', is_taking => true);
        if room.slots = 0 then
            update mend._line l set look_at = room.opens_at
            where l.line_id = line.line_id and l.look_at <> room.opens_at;
            continue;
        end if;

        released := mend._unpark(line.line_id, least(room.slots, wanted), scopes, case when room.is_probing then
            mend._choose_probes(
                (line.gate).id, room.slots,
                array(
                    select p.task_id from mend._parked p where p.line_id = line.line_id
                    order by p.due_since limit 10000))
        end);
        wanted := wanted - released;
        delete from mend._line l
        where l.line_id = line.line_id and not exists (select from mend._parked p where p.line_id = l.line_id);
        update mend._line l set look_at = moment where l.line_id = line.line_id and l.look_at <> moment;
        -- They are below any low-water mark.
        perform set_config(mend._low_water_setting(q.queue_id), '', false) where released > 0;
    end loop;
    return looked_at;
end;
$$;
