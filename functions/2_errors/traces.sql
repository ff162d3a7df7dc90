-- The errors that a text tells of, from the one raised last down to its root cause. Never empty.
create or replace function mend._errors_in(whole text) returns text[]
language plpgsql immutable
as $$
declare
    rest text collate "C" := case when octet_length(whole) > 131072 then mend._head(whole, 131072) else whole end;
    chain text[];
begin
    -- Each colour costs, so a text with thousands is read at its ends.
    if strpos(rest, e'\x1b') > 0 then
        rest := mend._without_colours(
            case when split_part(rest, e'\x1b', 4000) = '' then rest else mend._excerpt(rest, 4000) end);
    end if;
    -- Each value costs, and no error has thousands.
    if left(ltrim(rest, e' \n'), 2) = any (array['[{', '["', '{"', e'[\n', e'{\n', '[ ', '{ '])
        and split_part(rest, ',', 2000) = ''
    then
        begin
            -- A column of type jsonb[], read as text.
            rest := coalesce(mend._without_colours(mend._from_json(case
                when rest like '{"{%' then (select jsonb_agg(e) from unnest(rest::jsonb[]) e)
                else mend._title_as_message(rest)::jsonb
            end, 0)), rest);
        exception when data_exception or program_limit_exceeded or feature_not_supported then
            -- It only began like JSON, or escapes a character that the database's encoding lacks.
            null;
        end;
    end if;
    if rest not like all (array[e'%\n%', '% ---> %', e'%\072in %', '%.php%']) then
        return array[rest];
    end if;

    -- No trace has lines this short, and each line costs.
    if octet_length(rest) > 8192 and octet_length(replace(mend._head(rest, 8000), e'\n', '')) < 7600 then
        rest := mend._excerpt(rest, 4000);
    end if;
    chain := mend._without_frames(rest);
    return case
        when cardinality(chain) = 0 then array[rest]
        when cardinality(chain) > 4 then chain[1:1] || chain[cardinality(chain) - 2:]
        else chain
    end;
end
$$;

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

-- In a problem of RFC 7807 the title is the provider's message. Anywhere else it is likely to be the user's.
create or replace function mend._title_as_message(said text) returns text
language sql immutable
as $$
    select case
        when said like '%title%' and said collate "C" ~ $re$(?x) ["'] (?:
            status["']:\ ?"?[45][0-9][0-9]\M | type["']:\ ?["'](?: https?:|about:|urn:|/) | detail["']:\ ?["'] )$re$
            then replace(replace(said, '"title":', '"msg":'), '''title'':', '''msg'':')
        else said
    end
$$;

-- The errors of a trace, from the one raised last down to its root cause, each with only its own lines.
-- What a line is depends on how it starts, so one pass reads every language; see mend._line_kind.
create or replace function mend._without_frames(trace text) returns text[]
language plpgsql immutable
as $$
declare
    lines text[] := string_to_array(replace(replace(trace, e'\r', ''), ' ---> ', e'\nCaused by '), e'\n');
    line text collate "C";
    kind text;
    -- The error being read lies between those that wrap it and those that caused it.
    groups text[] := '{}'::text[];
    wrappers text[] := '{}'::text[];
    said text[] := '{}'::text[];
    causes text[] := '{}'::text[];
    -- `message`, `frames` that follow one, or `stack`, which Python prints before its error.
    -- Or `members`: those of a group after its first, which are skipped.
    reading text := 'message';
    -- The margin of Python's exception groups.
    has_margin boolean := false;
begin
    -- Of the middle of a long trace only the causes are read.
    if cardinality(lines) > 400 then
        lines := lines[1:200] || array(
            select unnest(array[l, e'\tat ']) from unnest(lines[201:cardinality(lines) - 200]) as l
            where l like any (array[
                'Caused by%', '%[cause]: %', 'Next %', 'During handling%', 'The above exception%', 'Traceback (%'])
            limit 60
        ) || lines[cardinality(lines) - 199:];
    end if;

    foreach line in array lines loop
        continue when reading = 'frames' and line like any (array[e'\tat %', '   at %', '']);
        if has_margin and line like any (array['During handling%', 'The above exception%']) then
            -- Outside the margin, these speak of the whole group.
            causes := groups || wrappers || array_to_string(said, e'\n') || causes;
            groups := '{}'::text[];
            wrappers := '{}'::text[];
            said := '{}'::text[];
            has_margin := false;
            reading := 'message';
        end if;
        continue when reading = 'members';
        has_margin := has_margin or line like '%+ Exception Group Traceback %';
        if has_margin and ltrim(line) like any (array['|%', '+ %']) then
            line := substr(ltrim(line), 3);
        end if;
        continue when line = '' or reading = 'stack' and line like ' %' and not has_margin;
        kind := mend._line_kind(line);
        -- PHP prints the root cause first, and its location at the end of a message that may have several lines.
        if line like '%Fatal error: %Uncaught %' then
            said := '{}'::text[];
            causes := '{}'::text[];
            kind := 'cause';
        elsif line like 'Next %' and reading = 'frames' then
            kind := 'wrapper';
        elsif line like '%.php:%' and kind = 'cause' and reading = 'message' and said <> '{}' then
            line := mend._without_location(line);
            kind := 'text';
        end if;

        if kind = 'text' then
            if reading = 'stack' and line not like ' %' then
                said := array[line];
                reading := 'message';
            elsif reading = 'message' and cardinality(said) < 200 then
                said := said || line;
            end if;
        elsif kind = 'frame' then
            reading := case when reading = 'message' and said <> '{}' then 'frames' else reading end;
        elsif kind = 'pointer' then
            -- The line before was source code, or the name of a function.
            if reading = 'message' then
                said := said[1:greatest(cardinality(said) - 1, (line not like '%^%')::integer)];
                reading := case when said = '{}' then 'message' else 'frames' end;
            end if;
        elsif kind = 'fact' then
            if reading <> 'stack' and cardinality(said) < 200 then
                said := said || line;
                reading := case when line like 'Response body%' then 'message' else reading end;
            end if;
        elsif kind = 'stack' then
            reading := 'stack';
        elsif kind = 'context' then
            said := '{}'::text[];
            causes := '{}'::text[];
        elsif kind in ('cause', 'member') then
            exit when cardinality(groups || wrappers) > 30;
            wrappers := wrappers || array_to_string(said, e'\n');
            if kind = 'member' then
                groups := groups || wrappers;
                wrappers := '{}'::text[];
                causes := '{}'::text[];
            end if;
            said := case when kind = 'cause' then array[mend._without_location(line)] else '{}' end;
            reading := 'message';
        elsif kind = 'wrapper' then
            causes := array_to_string(said, e'\n') || causes[1:30];
            said := case when line like 'Next %' then array[mend._without_location(line)] else '{}' end;
            reading := 'message';
        else
            exit when not has_margin;
            reading := 'members';
        end if;
    end loop;
    return array_remove(groups || wrappers || array_to_string(said, e'\n') || causes, '');
end
$$;

-- What a line of a trace is:
--
--   text      part of a message, unless it stands among frames
--   fact      part of a message wherever it stands
--   frame     a frame, or the start of SQL or of anything else that follows a message
--   pointer   a frame whose first half was the line before
--   stack     frames follow, and then the error
--   cause     what follows caused the error before it
--   wrapper   what follows was caused by the error before it
--   context   what follows only happened while the error before it was being handled
--   member    the first error of a group follows
--   end       the other errors of a group follow
create or replace function mend._line_kind(whole text) returns text
language sql immutable
as $$
    select case
        when whole like any(array[
            'Caused by%', 'caused by%', '%[cause]: %', '%** (%', 'PHP Fatal error:%', 'Fatal error:%'
        ]) then case when whole like '%(Inner Exception #%' then 'end' else 'cause' end
        when whole like any(array['Traceback (most recent call last)%', 'Exception Group Traceback %']) then 'stack'
        when whole like any(array['The above exception was the direct cause %', 'Next %: % in %.php:%']) then 'wrapper'
        when whole like 'During handling of the above exception%' then 'context'
        when whole like any(array['%+-+---% 1 ---%', '%[errors]: [']) then 'member'
        when whole like '%+-------%--' and whole not like '%-+' then 'end'
        when whole like any(array[e'%\072in `%'': %', e'%\072in ''%'': %', '%.php:%'])
            and whole not like any(array[' %', '#%'])
            then 'cause'
        when whole::varchar(300) collate "C" ~ $re$(?x) ^(?:
              \s+ (?: at\ | from\ \S+:[0-9] | File\ " | \.\.\.\ [0-9] | ---\ End\ of | Suppressed:
                    | (?:\(.*\)\ )? \S+\.(?: exs?|erl):[0-9] | \([a-z_]+\ [0-9.]+\)
                    | (?: Detail|Hint|Where|Position|query|debug_error_string)\ ?[:=] | The\ following\ arguments )
            | \S+:[0-9]+ (?: $ | :[i]n\ ) | \#[0-9]+\ [/{[] | Stack\ trace: | goroutine\ [0-9]
            | \[signal\ | Did\ you\ mean
            | (?: DETAIL|HINT|CONTEXT|QUERY|STATEMENT|LOCATION|LINE\ [0-9]+|\[SQL):
            | \(Background\ on | \[truncated\]$
            )$re$ then 'frame'
        when whole like e'\t/%.go:%' or whole like '%^%' and btrim(whole, e' \t^~') = '' then 'pointer'
        when whole like 'Response body: %'
            or split_part(ltrim(whole), ': ', 1) in ('code', 'status', 'statusCode', 'data') then 'fact'
        else 'text'
    end
$$;

-- The first line of an error as `Type: message`, without what its language prints around that.
create or replace function mend._without_location(line text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := btrim(regexp_replace(mend._excerpt(line, 2000) collate "C", $re$(?x)
          ^\s* (?: [Cc]aused\ by:? | \[cause\]: | Next | \*\*
            | (?: \[[^]]*\]\ )?(?: PHP\ )?Fatal\ error:(?:\ +Uncaught)? )
        | ^\S+:[0-9]+:[i]n\ [`'][^']*': | \ in\ \S+\.php(?: :|\ on\ line\ )[0-9]+$ $re$, '', 'g'));
    last_word constant text := split_part(rest, ' ', -1);
begin
    return case
        -- Ruby ends with the type, and Elixir starts with it.
        when line like e'%\072in %' and last_word like '(%)'
            then btrim(last_word, '()') || ': ' || left(rest, -length(last_word) - 1)
        when line like '%** (%' and rest like '(%) %'
            then overlay(substr(rest, 2) placing ':' from strpos(rest, ')') - 1)
        else rest
    end;
end
$$;
