-- Equal for alerts that go to the same people.
create or replace function mend._reader_of_alert(payload jsonb) returns text[]
language sql immutable as $$
    select case
        when coalesce(payload ->> 'target', 'owner') = 'owner' then array['owner', payload ->> 'owner']
        else array[payload ->> 'target']
    end;
$$;
