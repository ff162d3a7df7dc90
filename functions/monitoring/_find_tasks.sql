create or replace function mend._find_tasks(
    queue text, of_key text, in_state text, of_org text, containing text, most integer
) returns setof mend._task
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    queues constant bigint[] := mend._visible_queues(queue);
    scopes constant text[] := mend._scopes('viewer');
    wanted constant text := mend._word(
        in_state, 'state', '{waiting,running,recovering,compensating,dead,succeeded,resolved,wontfix,cancelled}');
    sought constant text := lower(containing);
    keyed constant bigint[] := array(select k.task_id from mend._task_key k where k.key = mend._indexable(of_key));
begin
    perform mend._require(most >= 1, 'max_tasks', most, 'at least 1');
    return query
    select t.* from mend._task t
    where t.queue_id = any (queues) and ('' = any (scopes) or mend._covers(scopes, t.org, t.site))
        and (of_key is null or t.key = of_key and t.task_id = any (keyed)) and (of_org is null or t.org = of_org)
        and (wanted is null or t.state = wanted and (not mend._is_open(wanted) or t.closed_at is null))
        and (sought is null or strpos(lower(concat_ws(e'\n', t.key, t.title, t.payload)), sought) > 0
            or t.failures > 0 and exists (
                select from mend._failure f
                where f.task_id = t.task_id and f.seq = t.failures
                    and strpos(lower(concat_ws(': ', f.error_type, f.message)), sought) > 0
                offset 0))
    order by t.task_id desc
    limit most;
end;
$$;
