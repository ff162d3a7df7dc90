-- A watch with the arguments of one call over those that it had, and its preset's values beneath them.
create or replace function mend._amend_watch(
    former mend._watch, relation regclass, preset text, arguments jsonb, reset text[]
)
returns mend._amended
language plpgsql stable as $$
declare
    resets constant text[] := array(
        select mend._word(f, 'reset', array(select jsonb_object_keys(arguments)) || 'preset'::text)
        from unnest(reset) f);
    named constant jsonb := jsonb_strip_nulls(arguments || jsonb_build_object('preset', preset));
    ways_back constant text[] := array['retry_set', 'retry_function', 'retry_query'];
    given jsonb;
    known record;
    settings jsonb;
    watch mend._watch;
    note text;
begin
    perform mend._require(
        not named ?& '{retry_set,retry_function}', 'retry_function', named ->> 'retry_function',
        'left out when retry_set is given');
    select coalesce(jsonb_object_agg(f.key, f.value), '{}') || named into given
    from jsonb_each(to_jsonb(former)) f
    where f.key = any (former.given) and f.key <> all (resets) and not (f.key = any (ways_back) and named ?| ways_back);

    select * into known from mend._preset_for(relation, nullif(mend._fold(given ->> 'preset'), 'none'));
    -- A caller who describes the table need not be told that it resembles one which pg_mend does not know.
    if mend._fold(given ->> 'preset') = 'none'
        or (known.problem is not null and not given ? 'preset' and given ? 'failed_when')
    then
        settings := jsonb_build_object('preset', case when given ? 'preset' then 'none' end);
    elsif known.problem is not null then
        raise exception '%', known.problem
            using errcode = '22023', hint = 'Describe the table with failed_when and the other arguments instead.';
    else
        settings := coalesce(known.settings, '{}') || jsonb_build_object('preset', known.name);
        note := known.note;
    end if;

    settings := settings - case when given ?| ways_back then ways_back else '{}' end
        - case when given ? 'deleted_means' then 'deleted_from' else '' end;
    watch := jsonb_populate_record(null::mend._watch, '{"retry": true}' || settings || (given - 'preset'));
    watch.given := array(select jsonb_object_keys(given));
    watch.search_path := concat_ws(', ',
        -- A library's triggers expect to find its schema.
        (select c.relnamespace::regnamespace from pg_catalog.pg_class c
            where c.oid = relation and watch.preset <> 'none'),
        nullif(nullif(current_setting('search_path'), ''), '""'));
    watch.key_from := coalesce(watch.key_from, (
        select string_agg(quote_ident(a.attname), ', ' order by k.place)
        from pg_catalog.pg_constraint c
        cross join unnest(c.conkey) with ordinality k (attnum, place)
        join pg_catalog.pg_attribute a on a.attrelid = relation and a.attnum = k.attnum
        where c.conrelid = relation and c.contype = 'p'
    ), case when mend._column_type(relation, 'id') is not null then 'id' end);

    perform
        mend._require(watch.failed_when is not null, 'failed_when', null::text,
            format('given, since %s belongs to no library that pg_mend knows; see mend.discover()', relation)),
        mend._require(watch.key_from is not null, 'key_from', null::text,
            format('given, since %s has no primary key', relation)),
        mend._require(
            not watch.retry or num_nonnulls(watch.retry_set, watch.retry_function, watch.retry_query) > 0,
            'retry_set', null::text, 'given, or retry_function, or else retry => false to only observe'),
        mend._require(watch.stuck_after is null or watch.running_since is not null,
            'running_since', null::text, 'given together with stuck_after');
    return row(watch, note)::mend._amended;
end;
$$;
