-- What has become of the rows of these tasks: `failed`, `done`, `gone` or `moved_on`.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._find_rows(
    s mend._source, due mend._due, but bigint[], out task_ids bigint[], out findings text[]
)
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    -- A row that cannot be found may still be there: behind a row policy, or given to another org.
    may_be_there constant text := case
        when row_security_active(relation) then 'true'
        when s.org_column is null or not mend._is_unique(relation, s.key_column, alone => true) then 'false'
        else format(
            'exists (select from %s r where %s)',
            relation, mend._row_match(jsonb_populate_record(s, '{"org_column": null}')))
    end;
begin
    -- Each piece of SQL comes quoted from the function that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        select array_agg(task_id), array_agg(finding) from (
            select d.task_id, case
                when bool_or(%3$s) then 'failed'
                when bool_or(%4$s) then 'done'
                when count(r.%5$I) = 0 and not %6$s then 'gone'
                else 'moved_on'
            end as finding
            from unnest($1, $2, $3) d (task_id, key, org) left join %1$s r on %2$s
            where not exists (select from unnest($4) p (task_id) where p.task_id = d.task_id)
            group by d.task_id, d.key
        ) each_task
        $sql$, relation, mend._row_match(s), mend._has_status(s, 'r', s.failed_statuses),
        mend._has_status(s, 'r', s.done_statuses), s.key_column, may_be_there)
    into task_ids, findings using due.task_ids, due.keys, due.orgs, but;
end;
$$;
