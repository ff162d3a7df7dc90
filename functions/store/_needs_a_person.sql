-- Dead letters, and tasks that go on waiting while their incident asks for help.
create or replace function mend._needs_a_person(state text, verdict text) returns boolean
language sql immutable as $$
    select state = 'dead' or (state = 'waiting' and verdict is not distinct from 'held');
$$;
