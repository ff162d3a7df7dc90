-- Looks for what would make a watched or attached table go wrong without raising any error. mend._setup_fault finds a
-- setup that can only go wrong, which `watch` and `attach` refuse. mend._inspect_table runs once an hour. It reports
-- such a setup where one is already stored, and anything that hides failures from the poller. All of it runs with the
-- caller's rights.

-- Refuses a setup that can only go wrong. With `may_read`, it also reads the table for rows that share a key.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._require_sound_setup(t mend._table, may_read boolean) returns void
language plpgsql as $$
declare
    fault text := mend._setup_fault(t);
    shared_key text;
begin
    if fault is null and may_read and not t.is_unique and mend._is_local(t.relation)
        and coalesce((t.watch).preset, 'none') = 'none'
    then
        -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
        perform 'pragma:disable:security_warnings';
        execute format(
            'select key from (select %s as key, %s as org from %s where %s) r '
            'where key is not null group by key, org having count(*) > 1 limit 1',
            t.key, t.org, t.relation, mend._expression((t.watch).only_when, 'boolean', 'true'))
        into shared_key;
        fault := format('several rows have the same value of the key %s', (t.watch).key_from)
            || case when shared_key is not null then '. Give a key that is unique' end;
    end if;
    if fault is not null then
        raise exception 'bad setup for %: %', t.relation, split_part(fault, '. ', 1)
            using errcode = '22023', hint = concat(substring(fault from '[.] (.*)'), '.');
    end if;
end;
$$;

-- What is wrong with a table's setup, as a clause and then a sentence of advice, or null. It reads only the catalogs.
create or replace function mend._setup_fault(t mend._table) returns text
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    s constant mend._source := t.source;
    key_columns constant text[] := mend._mentioned_columns(t.relation, w.key_from);
    status_columns constant text[] := coalesce(
        case when s.key_column is not null then array[s.status_column] end, mend._status_columns(t.relation, w));
    rest_of_primary_key text;
begin
    if coalesce(w.preset, 'none') <> 'none' then
        return null;
    elsif s.key_column is null and w.retry and w.done_when is null and w.deleted_means is distinct from 'done' then
        return 'nothing says when a retry has succeeded. '
            'Give done_when, or deleted_means => ''done'' if a job that succeeds is deleted';
    elsif w.retry and key_columns && status_columns then
        return format(
            'the key %s changes when a row is retried, so a job that keeps failing would be retried for ever. '
            'Give a key_from that stays the same', w.key_from);
    end if;

    -- A partitioned table's primary key must include the status or the time by which it is partitioned.
    select string_agg(quote_ident(a.attname), ', ' order by a.attnum) into rest_of_primary_key
    from pg_catalog.pg_constraint c
    join pg_catalog.pg_attribute a on a.attrelid = c.conrelid and a.attnum = any (c.conkey)
    where c.conrelid = t.relation and c.contype = 'p' and not t.is_unique
        and mend._key_columns(t.relation, w.key_from) <@ array(
            select k.attname::text from pg_catalog.pg_attribute k
            where k.attrelid = c.conrelid and k.attnum = any (c.conkey))
        and a.attname::text <> all (key_columns || status_columns
            || mend._mentioned_columns(t.relation, concat_ws(' ', w.org_from, w.only_when, w.failed_when)))
        and not mend._is_time(t.relation, a.attname);
    if rest_of_primary_key is not null then
        return format(
            'the key %1$s is not unique without %2$s, so one row''s success could close another''s task. '
            'Use mend.watch with key_from => %3$L', w.key_from, rest_of_primary_key,
            rest_of_primary_key || ', ' || w.key_from);
    end if;

    return case when (t.read_state).is_retry_status_assumed and not (t.read_state).is_proven
        then mend._retry_status_fault(s) end;
end;
$$;

-- Whether a table's hourly inspection is due.
create or replace function mend._is_inspection_due(l mend._read_state) returns boolean
language sql volatile as $$
    select coalesce(l.inspected_at <= mend.now() - interval '1 hour', true);
$$;

-- Inspects a table, stores what it found, and returns that. Null means that nothing is amiss.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._inspect_table(t mend._table) returns text
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    row_security constant text := mend._row_security_of(t.relation);
    caution text := mend._setup_fault(t);
    is_amiss boolean;
begin
    -- Every piece of this SQL was quoted by the function that made it, or comes from a preset.
    perform 'pragma:disable:security_warnings';
    if row_security <> '' and row_security <> (t.read_state).row_security then
        caution := format(
            'its row security has changed, and may hide failures from role %I. '
            'If that role sees every row that it should, register the table again', session_user);
    elsif row_security_active(t.relation) then
        execute format('select not exists (select from %s)', t.relation) into is_amiss;
        if is_amiss and exists (
            select from pg_catalog.pg_class c
            where c.oid = any (t.relation || array(select p.relid from pg_partition_tree(t.relation) p))
                and pg_stat_get_live_tuples(c.oid) + pg_stat_get_xact_tuples_inserted(c.oid)
                    - pg_stat_get_xact_tuples_deleted(c.oid) > 0
        ) then
            caution := format('row security hides all of its rows from role %I. Give that role a policy', session_user);
        end if;
    end if;

    if caution is null and w.preset <> 'none' then
        caution := rtrim((mend._preset_for(t.relation, w.preset)).problem, '.');
        if caution is null and w.unknown_when is not null then
            execute format(
                'select bool_or(is_unknown) from (select %s as is_unknown from %s order by %s desc limit 10000) r',
                mend._expression(w.unknown_when, 'boolean'), t.relation, array_to_string(t.key_parts, ' desc, '))
            into is_amiss;
            caution := case when is_amiss then format(
                'it has rows that the preset %s does not know, and which may be failures: %s. '
                'Upgrade pg_mend, or describe the table with failed_when', w.preset, w.unknown_when) end;
        end if;
    end if;

    perform mend._save_inspection(t.queue, caution, row_security);
    return caution;
end;
$$;

-- A digest of the row policies that apply when the caller reads a relation, or '' if there are none. A view reads its
-- tables as its owner or its caller, so all policies on those count. Policies that let the caller read every row of a
-- table count as none. The search path is fixed because it decides how a policy is spelt.
create or replace function mend._row_security_of(relation regclass) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    with recursive used (id) as (
        select relation::oid
        union
        select d.refobjid
        from used as u
        inner join pg_catalog.pg_rewrite as r on u.id = r.ev_class
        inner join pg_catalog.pg_depend as d on r.oid = d.objid and d.classid = 'pg_rewrite'::regclass
        where d.refclassid = 'pg_class'::regclass
    )

    select case
        when bool_and(c.oid = relation and p.polpermissive) and bool_or(pg_get_expr(p.polqual, c.oid) = 'true') then ''
        else coalesce(md5(string_agg(
            concat(c.relforcerowsecurity, p.polname, p.polpermissive, pg_get_expr(p.polqual, c.oid)), ','
            order by c.relname, p.polname
        )), '')
    end
    from used as u
    inner join pg_catalog.pg_class as c on u.id = c.oid
    left join pg_catalog.pg_policy as p
        on c.oid = p.polrelid and p.polcmd in ('r', '*') and (
            c.oid <> relation
            or exists (select from unnest(p.polroles) as r (id) where r.id = 0 or pg_has_role(r.id, 'usage'))
        )
    where c.relrowsecurity and (c.oid <> relation or row_security_active(relation));
$$;

-- The half of mend._inspect_table that needs the owner's rights. The row security that the queue's `run_as` role
-- first finds is the one that later inspections compare with, until the table is registered again or has none. Another
-- role that registers the table may be under other policies, so its inspection is not kept.
create or replace function mend._save_inspection(queue text, found_caution text, found_security text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
begin
    update mend._read_state l
    set inspected_at = mend.now(), caution = mend._clean(found_caution, 1000),
        row_security = case when found_security = '' then '' else coalesce(l.row_security, found_security) end
    where l.queue_id = q.queue_id and q.run_as = mend._caller();
end;
$$;
