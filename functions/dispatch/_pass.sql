-- Takes locked tasks through gates that mend._room has found open for them.
create or replace function mend._pass(gates mend._gate[], ids bigint[], starting bigint[] default '{}') returns void
language plpgsql as $$
declare
    gate mend._gate;
begin
    if cardinality(ids) > 0 then
        foreach gate in array gates loop
            case gate.kind
                when 'circuit' then
                    perform mend._pass_circuit(gate.id, ids, starting);
                when 'limit' then
                    perform mend._pass_limit(gate, ids, starting);
                when 'budget' then
                    perform mend._tally_retries(b, cardinality(ids)) from mend._retry_budget b
                    where b.queue_id = gate.id and b.scope = gate.part;
                else
                    null;
            end case;
        end loop;
    end if;
end;
$$;
