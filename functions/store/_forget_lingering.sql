-- Closing a task leaves its note behind, so that the everyday task need not look for one.
create or replace function mend._forget_lingering(scopes text[]) returns void
language plpgsql as $$
begin
    delete from mend._lingering l
    where l.task_id = any (array(
        select s.task_id from mend._queue q
        join mend._lingering s on s.queue_id = any (array[q.queue_id])
        where mend._reaches(scopes, q.org, q.site)
            and (select mend._is_open(t.state) from mend._task t where t.task_id = s.task_id) is not true
        for update of s skip locked));
end;
$$;
