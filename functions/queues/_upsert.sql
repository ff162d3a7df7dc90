-- Writes one row of configuration. `identity` picks the row. Of `changes`, a null leaves its column as it
-- is, and those named in `reset` go back to the column's default. The caller holds a lock on the queue.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._upsert(settings regclass, identity jsonb, changes jsonb, reset text[])
returns void
language plpgsql as $$
declare
    named constant jsonb := jsonb_strip_nulls(changes);
    resets constant text[] := array(select distinct mend._fold(f) from unnest(reset) f);
    is_the_row constant text := mend._match_setting(identity);
    field text;
    is_there boolean;
    columns text;
begin
    foreach field in array resets loop
        perform mend._require(
            coalesce(changes ? field and not named ? field, false), 'reset', field,
            'among the fields not given in this call: '
                || (select string_agg(k, ', ') from jsonb_object_keys(changes) k where not named ? k));
    end loop;

    -- The condition holds only names of mend._match_setting's own.
    perform 'pragma:disable:security_warnings';
    execute format('select exists (select from %s s where %s)', settings, is_the_row) into is_there using identity;
    if not is_there then
        if identity ? 'org' then
            identity := identity || jsonb_build_object('scope', mend._scope(identity ->> 'org', identity ->> 'site'));
        end if;
        select string_agg(quote_ident(k), ', ') into columns from jsonb_object_keys(identity || named) k;
        execute format(
            'insert into %1$s (%2$s) select %2$s from jsonb_populate_record(null::%1$s, $1)', settings, columns)
        using identity || named;
        return;
    end if;

    select string_agg(format(case when named ? k then '%1$I = n.%1$I' else '%I = default' end, k), ', ')
    into columns
    from jsonb_object_keys(changes) k
    where named ? k or k = any (resets);
    if columns is not null then
        -- As in mend._refresh_queue, a transaction that has written the row does not write the same again.
        execute format(
            'update %1$s s set %2$s from jsonb_populate_record(null::%1$s, $2) n where %3$s and '
            '($3 or s.xmin <> pg_current_xact_id()::xid or s::text <> jsonb_populate_record(s, $2)::text)',
            settings, columns, is_the_row)
        using identity, named, resets <> '{}';
    end if;
end;
$$;
