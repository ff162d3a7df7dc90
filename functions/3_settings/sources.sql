-- Registers and checks a queue's source, the user's table or view from which a job table's queue or a sweep gets its
-- work. A row of mend._source holds the names of the relation and its columns. mend.attach and mend.create_sweep fetch
-- that row with mend._source_of, apply their arguments with mend._amend_source, and store it with mend._save_source,
-- while mend.watch stores its own through mend._set_source. The user's schema can change afterwards, which is called
-- drift, and mend._drift says what no longer fits. The catalog lookups that all of these share are at the end.

-- A queue's source, for an admin who is about to change it. The queue is locked, and is created if it is missing. If
-- the queue has no source yet, every field but queue_id is null.
create or replace function mend._source_of(queue text, org text, site text) returns mend._source
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    is_new constant boolean := not exists (select from mend._queue x where x.name = queue);
    q constant mend._queue := mend._own_queue(queue, org, site);
    s mend._source;
begin
    if is_new then
        perform mend._log('create_queue', q.name, (q.org, q.site), null);
    end if;

    select * into s from mend._source where queue_id = q.queue_id;
    s.queue_id := q.queue_id;
    return s;
end;
$$;

-- Applies a call's arguments to the source `s`. `columns` maps fields of mend._source to their new values, in which
-- null keeps the old value, and the fields named in `reset` are cleared. Every column name is then checked against
-- `relation`, and replaced by its spelling in the catalog.
create or replace function mend._amend_source(s mend._source, relation regclass, columns jsonb, reset text[])
returns mend._source
language plpgsql stable as $$
declare
    field record;
begin
    s := mend._point_at(s, relation);
    for field in select * from unnest(reset) as name loop
        perform mend._word(field.name, 'reset', array(select jsonb_object_keys(columns)));
        s := jsonb_populate_record(s, jsonb_build_object(mend._fold(field.name), null));
    end loop;
    s := jsonb_populate_record(s, jsonb_strip_nulls(columns));
    s.key_column := coalesce(s.key_column, 'id');

    for field in select * from jsonb_each_text(to_jsonb(s)) where key like e'%\\_column' loop
        s := jsonb_populate_record(s, jsonb_build_object(field.key, mend._column(relation, field.value, field.key)));
    end loop;
    s.touch_columns := array(
        select mend._column(relation, coalesce(c, ''), 'touch_columns') from unnest(s.touch_columns) c);
    s.clear_columns := array(
        select mend._column(relation, coalesce(c, ''), 'clear_columns') from unnest(s.clear_columns) c);
    return s;
end;
$$;

-- The source `s` with its schema, name and oid set to those of `relation`. Refuses a temporary relation, and pg_mend's
-- own.
create or replace function mend._point_at(s mend._source, relation regclass) returns mend._source
language plpgsql stable as $$
begin
    select n.nspname::text, c.relname::text, c.oid into s.schema_name, s.table_name, s.last_oid
    from pg_catalog.pg_class c
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where c.oid = relation and c.relkind in ('r', 'p', 'v', 'm', 'f')
        and c.relpersistence <> 't' and n.nspname <> 'mend';
    perform mend._require(found, 'source', relation::text, 'a lasting table or view of your own');
    return s;
end;
$$;

-- The catalog's name for a column that a caller typed, quoted or not. Refuses a column that the relation lacks.
create or replace function mend._column(relation regclass, given text, argument text) returns text
language plpgsql stable as $$
declare
    names constant text[] := array(
        select a.attname::text from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
        order by a.attnum);
    real_name constant text := (
        select n from unnest(names) n
        where given in (n, quote_ident(n), '"' || n || '"') or mend._fold(given) = lower(n)
        order by n = given desc, given = '"' || n || '"' desc, n = mend._fold(given) desc
        limit 1);
begin
    perform mend._require(
        given is null or real_name is not null, argument, given,
        format('a column of %s, which has %s', relation, array_to_string(names, ', ')));
    return real_name;
end;
$$;

-- The half of mend.attach and mend.create_sweep that needs the owner's rights.
create or replace function mend._save_source(queue text, kind text, s mend._source, run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._own_queue(queue, null, null);
begin
    perform
        mend._word(kind, 'kind', '{table,sweep}'),
        mend._require(
            q.org is null or s.org_column is null,
            'org_column', s.org_column, 'left out, since the queue has an org');

    -- Any role with access can call this function directly, so `s` is checked again here.
    s := mend._amend_source(s, mend._relation(s), '{}', null);
    s.failed_statuses := array(select unnest(s.failed_statuses));
    s.done_statuses := array(select unnest(s.done_statuses));
    perform mend._require_rights(s), mend._set_source(q, kind, s, run_as);

    if kind = 'table' and exists (
        select from mend._source x
        where x.queue_id <> q.queue_id
            and (x.schema_name, x.table_name, x.status_column) = (s.schema_name, s.table_name, s.status_column)
    ) then
        perform mend._wrong_state(
            format('table %I.%I is attached to another queue', s.schema_name, s.table_name),
            'Call mend.detach on that one first.');
    end if;

    perform mend._log(case kind when 'table' then 'attach' else 'create_sweep' end, q.name, (q.org, q.site), reason,
        to_jsonb(s) - 'queue_id' - 'last_oid' || jsonb_build_object('run_as', run_as));
end;
$$;

-- Refuses a caller who may not read the columns that a source names, since pg_mend copies their values into tasks that
-- the caller can read. A source with capture triggers also takes the TRIGGER privilege.
create or replace function mend._require_rights(s mend._source) returns void
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    missing text;
begin
    select format('SELECT on column %I', f.value) into missing
    from jsonb_each_text(to_jsonb(s)) f
    where f.key like e'%\\_column' and not has_column_privilege(mend._caller(), relation, f.value, 'select');
    if s.capture and not has_table_privilege(mend._caller(), relation, 'trigger') then
        missing := 'TRIGGER';
    end if;

    if missing is not null then
        raise exception 'permission denied for %: it takes %', relation, missing
            using errcode = '42501', hint = 'Ask its owner for that, or have them register it.';
    end if;
end;
$$;

-- Warns of each view, in or under a source, that shows the rows of a table with row security to roles that it binds. A
-- view reads with its owner's rights unless it is `security_invoker`, and Supabase grants every new view to `anon`.
create or replace function mend._warn_of_open_views(source regclass) returns void
language plpgsql stable as $$
declare
    leak record;
begin
    for leak in
        -- `through` is a view with whose owner's rights the relation is read, or null if it is read with the caller's.
        with recursive reads (relation, through) as (
            select source::oid, null::oid
            union
            select d.refobjid, t.through
            from reads r
            join pg_catalog.pg_class v on v.oid = r.relation
            join pg_catalog.pg_rewrite w on w.ev_class = v.oid and w.ev_type = '1'
            join pg_catalog.pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid
                and d.refclassid = 'pg_class'::regclass and d.refobjid <> v.oid
            cross join unnest(case
                when exists (
                    select from pg_options_to_table(v.reloptions) o
                    where case when o.option_name = 'security_invoker' then o.option_value::boolean end
                ) then array[(select m.oid from pg_catalog.pg_class m where m.oid = r.through and m.relkind = 'm')]
                else array[v.oid, r.through]
            end) t (through)
        )
        select v.oid::regclass as view, v.relkind, string_agg(distinct t.oid::regclass::text, ', ') as tables,
            string_agg(distinct coalesce(quote_ident(u.rolname), 'PUBLIC'), ', ') as roles
        from reads r
        join pg_catalog.pg_class t on t.oid = r.relation and t.relrowsecurity
        join pg_catalog.pg_class v on v.oid = r.through
        cross join lateral (
            select v.relacl union all select a.attacl from pg_catalog.pg_attribute a where a.attrelid = v.oid
        ) acls (acl)
        cross join aclexplode(acls.acl) g
        left join pg_catalog.pg_roles u on u.oid = g.grantee
        where g.privilege_type = 'SELECT' and g.grantee not in (v.relowner, t.relowner)
            and (u.rolbypassrls or u.rolsuper) is not true
        group by v.oid, v.relkind
    loop
        raise warning 'view % lets % read % past row security', leak.view, leak.roles, leak.tables
            using hint = 'Unless that is meant, run: ' || case leak.relkind
                when 'v' then format('alter view %s set (security_invoker)', leak.view)
                else format('revoke select on %s from %s', leak.view, leak.roles) end;
    end loop;
end;
$$;

-- Stores `s` as the source of a queue, and gives the queue its new kind. Refuses a queue that is in use as another
-- kind. The caller must have locked the queue's row.
create or replace function mend._set_source(q mend._queue, new_kind text, s mend._source, wanted_role text) returns void
language plpgsql as $$
begin
    perform mend._require(q.queue_id <> 0, 'queue', q.name, 'a queue of your own making');
    perform mend._require_same_rows(q, s);

    if q.kind <> 'tasks' then
        perform mend._require_kind(q, new_kind);
        -- A source with no key_column was made by mend.watch. A queue cannot switch between watch and attach.
        perform mend._wrong_state(
            format('queue %L was made by %s', q.name, case when x.key_column is null then 'watch' else 'attach' end),
            'Call mend.detach first. Its tasks are kept.')
        from mend._source x
        where x.queue_id = q.queue_id and (x.key_column is null) <> (s.key_column is null);
    elsif q.handler is not null
        or exists (select from mend._step x where x.queue_id = q.queue_id)
        or exists (select from mend._compensation x where x.undo_queue_id = q.queue_id)
        or exists (select from mend._recovery x where x.recovery_queue_id = q.queue_id)
        or exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and (t.key is null or new_kind = 'sweep')
        )
    then
        perform mend._wrong_state(
            format('queue %L is in use for tasks', q.name), 'Give this source a queue of its own.');
    end if;

    s.queue_id := q.queue_id;
    delete from mend._source x where x.queue_id = q.queue_id;
    insert into mend._source select (s).*;
    update mend._queue x
    set kind = new_kind, run_as = mend._run_as(q, wanted_role), source_set_at = coalesce(x.source_set_at, mend.now())
    where x.queue_id = q.queue_id;
    perform mend._refresh_queue(q);
end;
$$;

-- Refuses to point a queue that has open tasks at other rows, because those tasks identify their rows by key and org.
-- It allows following a table or column that was renamed or recreated.
create or replace function mend._require_same_rows(q mend._queue, s mend._source) returns void
language plpgsql stable as $$
begin
    perform mend._wrong_state(
        format(
            'queue %L has open tasks, which belong to rows of %I.%I by column %I',
            q.name, x.schema_name, x.table_name, x.key_column),
        'Let them close or resolve them first, or use another queue.')
    from mend._source x
    where x.queue_id = q.queue_id
        and (
            (x.org_column is null) <> (s.org_column is null)
            or (not (mend._kind(q)).leases and mend._relation(x) <> mend._relation(s))
            or (x.key_column <> s.key_column and mend._column_type(mend._relation(x), x.key_column) is not null)
        )
        and exists (
            select from mend._task t where t.queue_id = q.queue_id and t.key is not null and t.closed_at is null
        );
end;
$$;

-- What keeps a queue's source from working, or null. A job table is written as `run_as`, so that role's rights are
-- checked. A sweep is read by whoever runs it, so no rights are. A problem that only the table's own login can detect
-- is taken from mend._read_state, where the last poll saved it.
create or replace function mend._drift_of(q mend._queue) returns text
language sql stable as $$
    select coalesce(mend._drift(s, case when not (mend._kind(q)).leases then q.run_as end), l.problem)
    from mend._source as s
    left join mend._read_state as l on s.queue_id = l.queue_id
    where s.queue_id = q.queue_id;
$$;

-- What keeps a source from working as it was registered, or null. It reads only the catalogs.
-- With no `role`, rights are not checked.
create or replace function mend._drift(s mend._source, role text) returns text
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    name constant text := format('%I.%I', s.schema_name, s.table_name);
    written constant text[] := array[s.status_column, s.attempted_at_column] || s.touch_columns || s.clear_columns;
    c text;
begin
    if relation is null then
        return format('%s no longer exists', name);
    elsif role is not null and to_regrole(quote_ident(role)) is null then
        return format('role %I no longer exists', role);
    elsif not has_schema_privilege(role, s.schema_name, 'usage') then
        return format('role %I may not use schema %I', role, s.schema_name);
    elsif s.key_column is null and not has_any_column_privilege(role, relation, 'select') then
        return format('role %I may not read %s', role, name);
    end if;

    foreach c in array array_remove(written || array[
        s.key_column, s.org_column, s.site_column,
        s.error_column, s.title_column, s.owner_column, s.version_column, s.order_column
    ], null) loop
        if mend._column_type(relation, c) is null then
            return format('%s has no column %I', name, c);
        elsif c in (s.key_column, s.status_column, s.org_column)
            and not has_column_privilege(role, relation, c, 'select')
        then
            return format('role %I may not read column %I of %s', role, c, name);
        elsif c = any (written) and not has_column_privilege(role, relation, c, 'update') then
            return format('role %I may not update column %I of %s', role, c, name);
        end if;
    end loop;

    select v into c
    from pg_catalog.pg_attribute a, unnest(s.failed_statuses || s.retry_status || s.done_statuses) v
    where a.attrelid = relation and a.attname = s.status_column
        and not (select bool_or(e.enumlabel = v) from pg_catalog.pg_enum e where e.enumtypid = a.atttypid);
    if found then
        return format('column %I of %s no longer has the value %L', s.status_column, name, c);
    end if;

    if s.capture and 2 > (
        select count(*) from pg_catalog.pg_trigger t
        where t.tgrelid = relation and t.tgname = any ((mend._trigger_names(s))[1:2])
            and t.tgenabled in ('O', 'A')
    ) then
        return format('the capture triggers on %s are missing or disabled', name);
    end if;
    return null;
end;
$$;

-- The names of the insert, update and done triggers that mend.attach puts on a table, in that order.
create or replace function mend._trigger_names(s mend._source) returns text[]
language sql stable as $$
    select array(select format('mend_%s_%s', s.queue_id, e) from unnest('{insert,update,done}'::text[]) as e);
$$;

-- A source's table or view, found by its name, or null if it is gone.
create or replace function mend._relation(s mend._source) returns regclass
language plpgsql stable as $$
declare
    namespace constant regnamespace := to_regnamespace(quote_ident(s.schema_name));
begin
    -- to_regclass is quicker, but needs a right on the schema that pg_mend's owner may not have.
    if has_schema_privilege(namespace, 'usage') then
        return to_regclass(format('%I.%I', s.schema_name, s.table_name));
    end if;
    return (
        select c.oid::regclass from pg_catalog.pg_class c
        where c.relname = s.table_name::name and c.relnamespace = namespace
    );
end;
$$;

-- The type of a column, for casting text to, or null if there is no such column. The type has no length modifier, so
-- that a cast never cuts a value short.
create or replace function mend._column_type(relation regclass, column_name text) returns text
language plpgsql stable as $$
begin
    return (
        select format_type(a.atttypid, -1) from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attname = column_name::name and a.attnum > 0 and not a.attisdropped
    );
end;
$$;

-- Whether a column has a date or time type.
create or replace function mend._is_time(relation regclass, column_name text) returns boolean
language sql stable as $$
    select t.typcategory = 'D'
    from pg_catalog.pg_attribute as a
    inner join pg_catalog.pg_type as t on a.atttypid = t.oid
    where a.attrelid = relation and a.attname = column_name;
$$;

-- Whether a unique index makes sure that no two rows agree in all of these columns.
create or replace function mend._is_unique(relation regclass, column_names text[]) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pg_catalog.pg_index i
        where i.indrelid = relation and i.indisunique and i.indpred is null
            and (i.indkey::smallint[])[0:i.indnkeyatts - 1] <@ array(
                select a.attnum from pg_catalog.pg_attribute a
                where a.attrelid = relation and a.attname = any (column_names::name[]))
    );
end;
$$;
