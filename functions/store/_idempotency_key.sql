-- It has the shape of a UUID, which every provider takes. The time keeps apart the tasks of different databases.
create or replace function mend._idempotency_key(t mend._task, name text) returns text
language sql stable as $$
    select overlay(overlay(
        encode(substr(sha256(
            int8send(t.task_id) || timestamptz_send(t.created_at) || int4send(coalesce((t.undos -> name)::integer, 0))
            || convert_to(name, 'UTF8')), 1, 16), 'hex')
        placing '4' from 13) placing '8' from 17)::uuid::text;
$$;
