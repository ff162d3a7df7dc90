-- Tasks that it has not released stay dead, and are free for another redrive. Returns how many.
create or replace function mend._end_redrive(r mend._redrive, final_state text) returns integer
language plpgsql as $$
declare
    left_dead integer;
begin
    delete from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at is null;
    get diagnostics left_dead = row_count;

    update mend._redrive s set state = final_state, withheld = left_dead where s.redrive_id = r.redrive_id;
    return left_dead;
end;
$$;
