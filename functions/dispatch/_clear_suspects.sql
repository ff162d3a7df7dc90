-- Forgets a queue's suspects that are so no longer, as far as the first that still is. Claims do this, so that the
-- everyday task need not look here when it ends.
create or replace function mend._clear_suspects(queue bigint) returns void
language plpgsql as $$
declare
    s mend._suspect;
begin
    for s in select * from mend._suspect x where x.queue_id = queue order by x.task_id loop
        exit when (
            select t.state in ('waiting', 'running')
                and (t.token = s.token or t.failures = s.failures and t.failing_since is not null)
            from mend._task t where t.task_id = s.task_id);
        delete from mend._suspect x
        where x.task_id = (select y.task_id from mend._suspect y where y.task_id = s.task_id for update skip locked);
    end loop;
end;
$$;
