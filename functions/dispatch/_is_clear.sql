-- Whether a queue's only gates are breakers, and no outage has been left to recover from.
create or replace function mend._is_clear(q mend._queue) returns boolean
language plpgsql stable as $$
begin
    if q.is_paused or q.has_limits or q.has_retry_budgets then
        return false;
    end if;
    return not exists (select from mend._circuit c where c.breaker_id > 0)
        and not exists (select from mend._line l where l.queue_id = q.queue_id);
end;
$$;
