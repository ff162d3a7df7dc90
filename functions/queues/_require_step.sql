-- A breaker or a limit can name a step only where work has steps or kinds.
create or replace function mend._require_step(q mend._queue, step text) returns void
language plpgsql stable as $$
begin
    step := mend._name(step, 'step');
    perform mend._require(
        step is null or (mend._door(q)).leases
            or exists (select from mend._watch w where w.queue_id = q.queue_id and w.kind_from is not null),
        'step', step, 'left out, since this table has no kinds of job; see kind_from of mend.watch');
end;
$$;
