-- From now until it is reported, nobody knows whether this step of a leased task has happened.
create or replace function mend._doubt_step(t mend._task, name text) returns void
language plpgsql as $$
begin
    insert into mend._doubt as d (task_id, queue_id, org, site, step, begun_at, idempotency_key, tokens)
    values (t.task_id, t.queue_id, t.org, t.site, name, mend.now(), mend._idempotency_key(t, name), array[t.token])
    on conflict (task_id, step) do update
    -- A step that puts its task off again and again begins any number of times.
    set tokens = t.token || d.tokens[1:99], idempotency_key = coalesce(d.idempotency_key, excluded.idempotency_key)
    where t.token <> all (d.tokens);
end;
$$;
