-- The row policies, which decide who sees which rows of pg_mend's tables. The public views run with the reader's
-- rights, so these policies are what limits a tenant to its own rows. Each table gets one SELECT policy, named
-- `visible`, and a table that is not listed here shows no rows. The installer runs this file after defining the
-- functions, which the policies call, and rewrites every policy each time.
--
-- The policies spell out the logic of mend._covers and mend._overlaps. The body of such a function is parsed on the
-- reader's search path, where an operator of the reader's own could replace the catalog's, whereas a policy is parsed
-- once, here. Each call of mend._scopes is a scalar subquery, so that it runs once for a query and not for each row.

do $$
declare
    scopes constant text := $sql$(select mend._scopes('viewer'))$sql$;
    everywhere constant text := $sql$(select '' = any (mend._scopes('viewer')))$sql$;
    orgs constant text := format('array(select split_part(s, chr(31), 1) from unnest(%s) s)', scopes);
    sites constant text := format('array(select split_part(s, chr(31), 2) from unnest(%s) s)', scopes);
    enclosing constant text := $sql$array['', org, org || chr(31) || site]$sql$;
    covered constant text := format('%s && %s', scopes, enclosing);
    -- Work is visible only if it is `covered`, which means within the caller's scopes. A setting is also visible if its
    -- scope is wider than the caller's, since it then applies to the caller's work.
    applicable constant text := format(
        $sql$case
            when site is not null then %1$s or (org is null and %3$s && array['', site])
            when org is not null then %2$s && array['', org]
            else %4$s <> '{}'
        end$sql$, covered, orgs, sites, scopes);
    of_a_visible_queue constant text := 'queue_id in (select q.queue_id from mend._queue q)';
    administered constant text := $sql$(select mend._scopes('admin')) && $sql$ || enclosing;
    rule record;
begin
    for rule in
        select c.oid::regclass as relation, case
            -- Both sides of the OR are index conditions, so a tenant's query reads only that tenant's rows. The range
            -- of queue_id takes in every task for a caller who has access everywhere, and none for any other.
            when c.relname = '_task' then format(
                $sql$queue_id between (select 0::bigint where %1$s) and (select 9223372036854775807)
                or (org = any (%2$s) and %3$s)$sql$,
                everywhere, orgs, covered)
            when c.relname in (
                '_failure', '_checkpoint', '_doubt', '_run', '_spend', '_pending_charge', '_redrive', '_redriven'
            )
                then covered
            -- An incident spans the sites of an org, and is visible to each site that has a task in it. The org is
            -- tested first, so that the tasks of another org's incidents are never read.
            when c.relname = '_incident' then format(
                '%s or org = any (%s) and exists (
                    select from mend._incident_task m where m.incident_id = _incident.incident_id offset 0)',
                covered, orgs)
            when c.relname = '_incident_task' then everywhere || ' or exists (select from mend._task t
                where t.task_id = _incident_task.task_id offset 0)'
            when c.relname = '_audit' then format('case when queue is null then %s else %s end', administered, covered)
            when c.relname = '_grant' then administered
            when c.relname = '_queue' then applicable
            when c.relname in ('_source', '_watch', '_read_state', '_step') then of_a_visible_queue
            when c.relname = '_breaker'
                then applicable || ' and breaker_id in (select g.breaker_id from mend._breaker_binding g)'
            when c.relname = '_limit'
                then applicable || ' and limit_id in (select g.limit_id from mend._limit_binding g)'
            when c.relname = '_circuit' then format(
                '(%s or org is null or org = any (%s)) and breaker_id in (select b.breaker_id from mend._breaker b)',
                everywhere, orgs)
            when c.relname in (
                '_policy', '_rule', '_pause', '_escalation', '_compensation', '_recovery', '_breaker_binding',
                '_retry_budget', '_budget', '_retention', '_limit_binding', '_auto_redrive'
            ) then applicable || ' and ' || of_a_visible_queue
            else 'false'
        end as visible, exists (select from pg_catalog.pg_policy p where p.polrelid = c.oid) as has_policy
        from pg_catalog.pg_class c
        where c.relnamespace = 'mend'::regnamespace and c.relkind = 'r'
        order by c.oid
    loop
        if rule.has_policy then
            execute format('alter policy visible on %s using (%s)', rule.relation, rule.visible);
        else
            execute format('alter table %s enable row level security', rule.relation);
            execute format('create policy visible on %s for select using (%s)', rule.relation, rule.visible);
        end if;
    end loop;
end;
$$;

create or replace trigger append_only before update or delete or truncate on mend._audit
for each statement execute function mend._refuse_audit_change();
