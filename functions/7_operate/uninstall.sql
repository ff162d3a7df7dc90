-- Removes pg_mend from a database. `uninstall` runs with the caller's rights, since only the owner can drop the schema.
-- The drop cascades, so without `force` it first refuses if that would lose open tasks or objects of the user's own.

-- Not for gateways: it locks the tables that are attached.
create or replace function mend.uninstall(force boolean default false) returns void
language plpgsql set lock_timeout = '400ms' as $$
declare
    is_superuser constant boolean := current_setting('is_superuser') = 'on';
    dependents text;
    other_logins text;
    relation regclass;
begin
    if not pg_has_role(
        (select p.proowner from pg_catalog.pg_proc p where p.oid = 'mend.version'::regproc), 'usage'
    ) then
        raise exception 'permission denied: only the owner of pg_mend can uninstall it'
            using errcode = '42501', hint = 'Connect as the role that installed it.';
    end if;

    with ours (classid, objid) as (
        select 'pg_class'::regclass, c.oid from pg_catalog.pg_class c where c.relnamespace = 'mend'::regnamespace
        union all
        select 'pg_type'::regclass, t.oid from pg_catalog.pg_type t where t.typnamespace = 'mend'::regnamespace
        union all
        select 'pg_proc'::regclass, p.oid from pg_catalog.pg_proc p
        where p.pronamespace = 'mend'::regnamespace and p.proname <> '_capture'
    )
    select string_agg(distinct pg_describe_object(d.classid, d.objid, d.objsubid), ', ') into dependents
    from ours o
    join pg_catalog.pg_depend d on d.refclassid = o.classid and d.refobjid = o.objid and d.deptype = 'n'
    where (pg_identify_object_as_address(d.classid, d.objid, 0)).object_names[1] !~ e'^mend($|\\.)';

    if force is not true
        and (dependents is not null or exists (select from mend._task t where t.closed_at is null and t.queue_id <> 0))
    then
        perform mend._wrong_state(
            coalesce('these depend on pg_mend: ' || dependents, 'pg_mend still has open tasks'),
            'Deal with them first, or pass force => true to drop them too.');
    end if;

    perform mend._unschedule(for_everyone => is_superuser);
    select string_agg(quote_ident(latest.login), ', ') into other_logins
    from (
        select distinct on (a.login) a.login, a.action from mend._audit a
        where a.action in ('schedule_cron', 'unschedule_cron') and a.login <> current_user
        order by a.login, a.audit_id desc
    ) latest
    where latest.action = 'schedule_cron' and not is_superuser;
    if other_logins is not null then
        raise warning 'pg_cron jobs scheduled by % remain', other_logins
            using hint =
                'As that role or a superuser, call cron.unschedule on each job whose name starts with pg_mend.';
    end if;

    -- Autovacuum yields only to a request that has waited for deadlock_timeout. So it is driven off first, with a long
    -- wait for a lock mode that blocks no reader or writer.
    perform set_config(
        'lock_timeout', (2000 * date_part('epoch', current_setting('deadlock_timeout')::interval))::text, true);
    for relation in
        select c.oid::regclass from pg_catalog.pg_class c
        where c.relkind in ('r', 'p') and pg_has_role(c.relowner, 'usage') and (
            c.relnamespace = 'mend'::regnamespace
            or c.oid in (select t.tgrelid from pg_catalog.pg_trigger t where t.tgfoid = 'mend._capture'::regproc))
    loop
        execute format('lock only %s in share update exclusive mode', relation);
    end loop;

    -- Writers of an attached table queue up behind the request for its exclusive lock, so the drop soon gives up.
    perform set_config('lock_timeout', '400ms', true);
    if exists (select from pg_catalog.pg_extension e where e.extname = 'pg_mend') then
        drop extension pg_mend cascade;
    end if;
    -- Under pg_tle the schema belongs to the extension, and has gone with it.
    drop schema if exists mend cascade;
end;
$$;

comment on function mend.uninstall is
'Removes pg_mend with its data, its triggers on your tables and its pg_cron jobs; other roles'' jobs only '
'if a superuser calls it. Refuses while tasks are open or your own objects depend on it, unless `force`. '
'For the owner alone.';
