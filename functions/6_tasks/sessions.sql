-- Keeps what one task leaves on a connection from reaching the next: settings, the role, temporary tables, advisory
-- locks, LISTEN, cursors and prepared statements. DISCARD ALL would not do, since it also discards what the owner of
-- the connection has set up, and cannot run inside a transaction, after which a pooler lends the connection to someone
-- else. These functions touch none of pg_mend's tables. They have no SET clause, which would hide or undo their work.

-- Not for gateways: it reads the settings of a connection that the gateway shares between its users.
create or replace function mend.save_session() returns jsonb
language plpgsql as $$
begin
    return jsonb_build_object(
        'login', current_setting('session_authorization'),
        'role', current_setting('role'),
        'settings', (
            select jsonb_object_agg(n.name, current_setting(n.name, true))
            from (
                select s.name from pg_catalog.pg_settings s
                where s.source = 'session' and s.name not like 'transaction%'
                    and (s.context = 'user' or has_parameter_privilege(session_user, s.name, 'set'))
                union
                select mend._custom_settings()
            ) n
            where current_setting(n.name, true) is not null),
        'temporary', array(
            select c.oid from pg_catalog.pg_class c where c.relnamespace = pg_my_temp_schema()),
        'locks', array(select l::text from mend._advisory_locks() l),
        'channels', array(select pg_listening_channels()),
        'cursors', array(select c.name from pg_catalog.pg_cursors c),
        'statements', array(select p.name from pg_catalog.pg_prepared_statements p where p.from_sql));
end;
$$;

comment on function mend.save_session is
'Describes the state of this connection, for `restore_session`. PostgreSQL cannot list custom settings such as '
'`app.tenant`, so it includes only those that a function, view, policy or default names.';

-- Not for gateways: it sets the role.
create or replace function mend.restore_session(saved jsonb) returns void
language plpgsql as $$
declare
    item record;
    relation pg_catalog.pg_class;
    held record;
begin
    if (saved ?& '{login,role,settings,temporary,locks,channels,cursors,statements}') is not true then
        raise exception 'saved must be a result of mend.save_session' using errcode = '22023';
    end if;

    reset all;
    if current_setting('session_authorization') <> saved ->> 'login' then
        perform set_config('session_authorization', saved ->> 'login', false);
    end if;
    -- The role comes last, since the login may be allowed settings that the role is not.
    reset role;
    perform set_config(s.key, s.value, false) from jsonb_each_text(nullif(saved -> 'settings', 'null')) s;
    perform set_config('role', saved ->> 'role', false);

    -- Each command below is one of a few constants, with a quoted name.
    perform 'pragma:disable:security_warnings';
    unlisten *;
    for item in
        select 'listen' as verb, c.name from jsonb_array_elements_text(saved -> 'channels') c (name)
        union all
        -- The unnamed cursors are those of the statement and the loops that are calling this.
        select 'close', c.name from pg_catalog.pg_cursors c
        where not saved -> 'cursors' ? c.name and (c.is_holdable or c.name not similar to '|<unnamed portal %')
        union all
        select 'deallocate', p.name from pg_catalog.pg_prepared_statements p
        where p.from_sql and not saved -> 'statements' ? p.name
    loop
        execute format(
            case item.verb when 'listen' then 'listen %I' when 'close' then 'close %I' else 'deallocate %I' end,
            item.name);
    end loop;

    -- Nearly every connection starts with no temporary table and no advisory lock, which spares reading the catalogs.
    if saved -> 'temporary' = '[]' then
        discard temp;
    else
        for relation in
            select * from pg_catalog.pg_class c
            where c.relnamespace = pg_my_temp_schema() and c.relkind in ('r', 'p', 'v', 'S')
                and not saved -> 'temporary' ? c.oid::text
            order by c.oid
        loop
            execute format(
                case relation.relkind when 'v' then 'drop view' when 'S' then 'drop sequence' else 'drop table' end
                || ' if exists pg_temp.%I cascade', relation.relname);
        end loop;
    end if;

    if saved -> 'locks' = '[]' then
        perform pg_advisory_unlock_all();
    else
        -- A lock that was taken several times must be released as often. One that is the transaction's own cannot be
        -- released, and ends by itself.
        for held in select * from mend._advisory_locks() l where not saved -> 'locks' ? l::text loop
            while held::text in (select l::text from mend._advisory_locks() l) loop
                exit when not case
                    when held.key is null and held.is_shared then pg_advisory_unlock_shared(held.key1, held.key2)
                    when held.key is null then pg_advisory_unlock(held.key1, held.key2)
                    when held.is_shared then pg_advisory_unlock_shared(held.key)
                    else pg_advisory_unlock(held.key)
                end;
            end loop;
        end loop;
    end if;
end;
$$;

comment on function mend.restore_session is
'Takes this connection back to a result of `save_session`: its settings, role, temporary tables, advisory locks, '
'LISTEN, cursors and prepared statements. Behind a pooler, call it before the transaction ends.';

-- The advisory locks of this connection. `key` is null for one that was taken with two keys.
create or replace function mend._advisory_locks()
returns table (key bigint, key1 integer, key2 integer, is_shared boolean)
language sql as $$
    select
        case when l.objsubid = 1 then (l.classid::bigint << 32) | l.objid::bigint end,
        l.classid::integer, l.objid::integer, l.mode = 'ShareLock'
    from pg_catalog.pg_locks as l
    where l.locktype = 'advisory' and l.pid = pg_backend_pid();
$$;

-- The quoted names with a dot in the user's code that calls current_setting. Any of them may be a custom setting.
create or replace function mend._custom_settings() returns setof text
language plpgsql stable as $$
declare
    -- How a stored expression shows such a call. Only those that have one are turned into text, which takes locks.
    calls constant text := format('%%funcid (%s|%s) %%',
        'pg_catalog.current_setting(text)'::regprocedure::oid,
        'pg_catalog.current_setting(text, boolean)'::regprocedure::oid);
    -- Objects with a lower oid came with PostgreSQL.
    first_oid constant oid := 16384::oid;
begin
    return query
    select distinct lower(m.name[1])
    from (
        select coalesce(pg_get_function_sqlbody(p.oid), p.prosrc) from pg_catalog.pg_proc p
        where p.oid >= first_oid and p.pronamespace <> 'mend'::regnamespace
            and (p.prosrc ilike '%current_setting%' or p.prosqlbody::text similar to calls)
        union all
        select pg_get_ruledef(r.oid) from pg_catalog.pg_rewrite r
        where r.oid >= first_oid and r.ev_action::text similar to calls
        union all
        select concat(pg_get_expr(p.polqual, p.polrelid), pg_get_expr(p.polwithcheck, p.polrelid))
        from pg_catalog.pg_policy p where concat(p.polqual, p.polwithcheck) similar to calls
        union all
        select pg_get_expr(d.adbin, d.adrelid) from pg_catalog.pg_attrdef d where d.adbin::text similar to calls
    ) code (source)
    cross join lateral regexp_matches(code.source, $re$'(\w+(\.\w+)+)'$re$, 'g') m (name)
    where not exists (select from pg_catalog.pg_settings s where lower(s.name) = lower(m.name[1]));
end;
$$;
