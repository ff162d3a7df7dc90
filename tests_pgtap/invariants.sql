-- Makes this database refuse any write to a task that breaks a rule of mend._violations.
create schema invariants;

create function invariants.enforce() returns trigger
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    broken constant text := (select string_agg(v, '; ') from mend._violations(new, old.state) v);
begin
    if broken is not null then
        raise exception 'task % breaks a rule: %', new.task_id, broken using errcode = 'check_violation', detail = new;
    end if;
    return null;
end;
$$;

create trigger invariants after insert or update on mend._task
for each row execute function invariants.enforce();
