-- Has claims look again at those who wait at a gate that has changed.
create or replace function mend._call_lines(gate_id bigint, gate_part text, gate_kind text) returns void
language plpgsql as $$
begin
    update mend._line l set look_at = '-infinity'
    where (l.gate).id = gate_id and (l.gate).part = gate_part and (l.gate).kind = gate_kind;
end;
$$;
