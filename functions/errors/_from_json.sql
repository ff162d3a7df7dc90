-- An error that was stored as JSON, in the form in which it would have been printed. Null if it holds none.
-- Of an array of past errors, only the newest counts.
create or replace function mend._from_json(document jsonb, depth integer) returns text
language plpgsql immutable
as $$
declare
    kinds constant text[] := '{name,class,exceptionclass,errorclass,exctype,errortype,type}'::text[];
    facts constant text[] := '{code,errorcode,sqlstate,status,statuscode,httpstatus,reason,declinecode}'::text[];
    messages constant text[] :=
        '{message,errormessage,excmessage,msg,error,errordescription,description,exception,traceback,detail}'::text[];
    causes constant text[] := '{cause,innerexception,innererror,originalerror,errors,response,body}'::text[];
begin
    if jsonb_typeof(document) = 'array' and depth < 4 then
        return mend._from_json((
            select e.value from jsonb_array_elements(document) with ordinality e
            order by e.value -> 'attempt' desc nulls last, e.ordinality desc
            limit 1), depth + 1);
    elsif jsonb_typeof(document) in ('string', 'number') then
        return nullif(document #>> '{}', '');
    elsif jsonb_typeof(document) is distinct from 'object' or depth >= 4 then
        return null;
    end if;

    return (
        with field as (
            select f.value, lower(replace(f.key, '_', '') collate "C") as key from jsonb_each(document) f limit 100
        ),
        said as (
            select f.key, mend._from_json(f.value, depth + 1) as words
            from (select distinct on (key) * from field where key = any (kinds || facts || messages || causes)) f
            -- Following two fields at each level is enough, and bounds the work.
            where jsonb_typeof(f.value) in ('string', 'number') or f.key in (
                select key from field
                where key = any (messages || causes) and jsonb_typeof(value) in ('object', 'array')
                order by array_position(messages || causes, key) limit 2)
        ),
        parts as (
            select
                (array_agg(words order by array_position(kinds, key)) filter (where key = any (kinds)))[1] as kind,
                string_agg(words, ': ' order by array_position(messages, key)) filter (where key = any (messages))
                    as message,
                string_agg(key || ' ' || words, ', ' order by key) filter (where key = any (facts)) as fact,
                string_agg(words, e'\nCaused by ' order by key) filter (where key = any (causes)) as cause
            from said
        )
        select nullif(concat_ws(
            e'\nCaused by ',
            case when num_nonnulls(message, fact) > 0 then concat_ws(': ', kind, fact, message) end, cause), '')
        from parts
    );
end
$$;
