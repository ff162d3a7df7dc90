-- A sentence that names what the caller may have meant by `what`, such as "task 12" or "queue 'male'", or null.
-- It goes only by what the caller can see, so it reads the same whether or not `what` is another's.
create or replace function mend._near(what text) returns text
language plpgsql stable as $$
declare
    scopes constant text[] := mend._scopes('viewer');
    kind text := split_part(what, ' ', 1);
    given constant text := lower(mend._head(substr(what, length(kind) + 2), 200));
    id constant bigint := case when given similar to '-?[0-9]{1,18}' then given::bigint end;
    names text[];
begin
    if kind = 'queue' then
        -- Nearest is the one that has most pairs of letters in common, for its length.
        names := array(
            select quote_literal(n.name) from (
                select q.name from mend._queue q
                where q.queue_id <> 0 and mend._reaches(scopes, q.org, q.site)
                order by (
                    select count(*) from generate_series(1, length(q.name) + 1) p
                    where strpos(given, substr('''' || lower(q.name) || '''', p, 2)) > 0
                )::numeric / (length(q.name) + length(given)) desc, q.name
                limit 3
            ) n order by n.name);
    elsif kind = 'incident' and id is not null then
        kind := 'open incident';
        names := array(
            select i.incident_id from mend._queue q
            cross join lateral (
                select * from mend._incident s where s.queue_id = q.queue_id and s.closed_at is null offset 0
            ) i
            where mend._covers(scopes, i.org, i.site) order by abs(i.incident_id - id), 1 limit 3);
    elsif kind = 'task' and id is not null then
        names := array(
            select t.task_id from (
                select s.task_id, s.org, s.site from mend._task s where s.task_id between id - 1000 and id + 1000
            ) t
            where mend._covers(scopes, t.org, t.site) order by abs(t.task_id - id), 1 limit 3);
    elsif kind = 'redrive' and id is not null then
        names := array(
            select r.redrive_id from mend._redrive r
            where r.redrive_id between id - 1000 and id + 1000 and mend._covers(scopes, r.org, r.site)
            order by abs(r.redrive_id - id), 1 limit 3);
    end if;
    return format('Nearest %s: ', kind || case when cardinality(names) > 1 then 's' else '' end)
        || nullif(array_to_string(names, ', '), '') || '.';
end;
$$;
