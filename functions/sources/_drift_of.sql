-- What keeps a queue's source from working, or null. A table is written as `run_as`, so that role's rights
-- count; a sweep is read by whoever runs it. What only the table's own login can find out is as its last poll left it.
create or replace function mend._drift_of(q mend._queue) returns text
language sql stable as $$
    select coalesce(mend._drift(s, case when not (mend._door(q)).leases then q.run_as end), l.problem)
    from mend._source as s
    left join mend._look as l on s.queue_id = l.queue_id
    where s.queue_id = q.queue_id;
$$;
