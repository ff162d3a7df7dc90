-- The rows of these tasks are failed no more, so a failure that is seen in one from now on is a new one.
create or replace function mend._forget_rows(ids bigint[]) returns void
language plpgsql as $$
begin
    delete from mend._known_row k
    where k.ctid = any (array(
        select (
            select s.ctid from mend._known_row s
            where (s.queue_id, s.key, s.org) = (t.queue_id, mend._indexable(t.key), coalesce(t.org, '')))
        from mend._task t
        where t.task_id = any (ids)));
end;
$$;
