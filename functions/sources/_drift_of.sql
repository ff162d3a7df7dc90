-- What keeps a queue's source from working, or null. A table is written as `run_as`, so that role's rights
-- count. A sweep is read by whoever runs it.
create or replace function mend._drift_of(q mend._queue) returns text
language sql stable as $$
    select mend._drift(s, case when not (mend._door(q)).leases then q.run_as end)
    from mend._source as s
    where s.queue_id = q.queue_id;
$$;
