-- The rows of these locked tasks have vanished. A dead letter stays, since its work was never done and a person
-- should know. The others close.
create or replace function mend._lose_rows(ids bigint[]) returns void
language plpgsql as $$
declare
    dead constant bigint[] := array(
        select t.task_id from mend._task t where t.task_id = any (ids) and t.state = 'dead');
begin
    perform mend._annotate(dead, 'Its row is gone, so there is nothing to run again.');
    insert into mend._known_row (queue_id, key, org, is_gone)
    select t.queue_id, mend._indexable(t.key), coalesce(t.org, ''), true from mend._task t where t.task_id = any (dead)
    on conflict (queue_id, key, org) do update set is_gone = true;

    ids := mend._without(ids, dead);
    perform mend._forget_rows(ids), mend._close(ids, 'cancelled', 'Its row was deleted.');
end;
$$;
