-- Everything of pg_mend's that has privileges, and what a role with access needs on it, if anything.
-- `target` and `columns` are as GRANT takes them. All grantees need the same: a definer function checks access
-- itself, and the others run with the caller's rights, which cannot write a table.
create or replace function mend._securables()
returns table (target text, columns text, acl aclitem[], owner oid, needed text, is_for_gateways boolean)
language sql stable as $$
    select 'schema mend', '', n.nspacl, n.nspowner, 'USAGE', true
    from pg_catalog.pg_namespace as n
    where n.nspname = 'mend'
    union all
    select
        'routine ' || p.oid::regprocedure, '', coalesce(p.proacl, acldefault('f', p.proowner)), p.proowner,
        'EXECUTE', p.proname <> all (mend._not_for_gateways())
    from pg_catalog.pg_proc as p
    where p.pronamespace = 'mend'::regnamespace
    union all
    -- Two tables have rows that tenants share, with columns that they must not.
    select
        case c.relkind when 'S' then 'sequence ' else 'table ' end || c.oid::regclass, '', c.relacl, c.relowner,
        case when c.relkind <> 'S' and c.relname not in ('_queue', '_circuit') then 'SELECT' end, true
    from pg_catalog.pg_class as c
    where c.relnamespace = 'mend'::regnamespace and c.relkind in ('r', 'v', 'S')
    union all
    select
        'table ' || c.oid::regclass, format(' (%I)', a.attname), a.attacl, c.relowner,
        case when c.relname in ('_queue', '_circuit') and a.attname not in ('channel', 'probe_ids') then 'SELECT' end,
        true
    from pg_catalog.pg_class as c
    inner join pg_catalog.pg_attribute as a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
    where c.relnamespace = 'mend'::regnamespace and c.relkind in ('r', 'v')
        and (a.attacl is not null or c.relname in ('_queue', '_circuit'));
$$;
