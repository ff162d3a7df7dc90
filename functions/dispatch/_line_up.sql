-- Puts locked tasks in a line at the gate that has no room for them.
create or replace function mend._line_up(q mend._queue, room mend._room, ids bigint[]) returns void
language plpgsql as $$
declare
    line bigint;
begin
    update mend._line l set look_at = room.opens_at
    where l.line_id = (
        select s.line_id from mend._line s
        where (s.gate).id = (room.gate).id and (s.gate).part = (room.gate).part and (s.gate).kind = (room.gate).kind
            and coalesce(s.queue_id = q.queue_id, false)
        limit 1
        for update skip locked)
    returning l.line_id into line;
    if not found then
        insert into mend._line (queue_id, gate, look_at) values (q.queue_id, room.gate, room.opens_at)
        returning line_id into line;
    end if;
    perform mend._park(ids, line);
end;
$$;
