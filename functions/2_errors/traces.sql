-- Reduces a stack trace, or an error stored as JSON, to its chain of errors. The chain runs from the error that was
-- raised last down to its root cause, and has no stack frames. One parser reads the traces of every language, since
-- each line can be recognized by its own shape. The entry point is mend._errors_in.

-- The errors in a text, from the one raised last down to its root cause. The array is never empty. Of a chain of more
-- than four, it has the first error and the last three.
create or replace function mend._errors_in(whole text) returns text[]
language plpgsql immutable
as $$
declare
    rest text collate "C" := case when octet_length(whole) > 131072 then mend._head(whole, 131072) else whole end;
    chain text[];
begin
    -- Removing each colour code takes time, so a text that has thousands is read only at its ends.
    if strpos(rest, e'\x1b') > 0 then
        rest := mend._without_colours(
            case when split_part(rest, e'\x1b', 4000) = '' then rest else mend._excerpt(rest, 4000) end);
    end if;
    -- Reading each JSON value takes time, and no real error has thousands, so such a text is not read as JSON.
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
            -- The text only began like JSON, or it escapes a character that the database's encoding lacks.
            null;
        end;
    end if;
    if rest not like all (array[e'%\n%', '% ---> %', e'%\072in %', '%.php%']) then
        return array[rest];
    end if;

    -- Reading each line takes time. A long text whose lines average under 20 bytes is no trace, so it is read only at
    -- its ends.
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

-- An error that was stored as JSON, in the form in which it would have been printed, or null if the document holds no
-- error. An array is taken for the errors of past attempts, and only the newest is read.
create or replace function mend._from_json(document jsonb, depth integer) returns text
language plpgsql immutable
as $$
declare
    kinds constant text[] := '{name,class,exceptionclass,errorclass,exctype,errortype,type}'::text[];
    facts constant text[] := '{code,errorcode,sqlstate,status,statuscode,httpstatus,reason,declinecode,'
        'stopreason,finishreason,blockreason}'::text[];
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
        field_text as (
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
            from field_text
        )
        select nullif(concat_ws(
            e'\nCaused by ',
            case when num_nonnulls(message, fact) > 0 then concat_ws(': ', kind, fact, message) end, cause), '')
        from parts
    );
end
$$;

-- Renames the key "title" to "msg" in a problem document of RFC 7807, where the title is the provider's message. In any
-- other document a title is likely to be the user's data, and is left to be dropped as a value.
create or replace function mend._title_as_message(error_text text) returns text
language sql immutable
as $$
    select case
        when error_text like '%title%' and error_text collate "C" ~ $re$(?x) ["'] (?:
            status["']:\ ?"?[45][0-9][0-9]\M | type["']:\ ?["'](?: https?:|about:|urn:|/) | detail["']:\ ?["'] )$re$
            then replace(replace(error_text, '"title":', '"msg":'), '''title'':', '''msg'':')
        else error_text
    end
$$;

-- The errors of a trace, from the one raised last down to its root cause, each with only the lines of its message. This
-- is a state machine over the lines, whose input is the kind that mend._line_kind gives each line.
create or replace function mend._without_frames(trace text) returns text[]
language plpgsql immutable
as $$
declare
    lines text[] := string_to_array(replace(replace(trace, e'\r', ''), ' ---> ', e'\nCaused by '), e'\n');
    line text collate "C";
    kind text;
    -- The chain so far is groups, wrappers, the error being read and causes, in that order. `current_lines` has the
    -- lines of the error being read.
    groups text[] := '{}'::text[];
    wrappers text[] := '{}'::text[];
    current_lines text[] := '{}'::text[];
    causes text[] := '{}'::text[];
    -- The state is `message`, `frames` (those after a message), `stack` (the frames that Python prints before its
    -- error) or `members` (the errors of an exception group after its first, which are skipped).
    reading text := 'message';
    -- Whether this is inside one of Python's exception groups, whose lines begin with a margin of | or +.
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
            -- Without the margin, such a line refers to the whole exception group, which has now ended.
            causes := groups || wrappers || array_to_string(current_lines, e'\n') || causes;
            groups := '{}'::text[];
            wrappers := '{}'::text[];
            current_lines := '{}'::text[];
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
            current_lines := '{}'::text[];
            causes := '{}'::text[];
            kind := 'cause';
        elsif line like 'Next %' and reading = 'frames' then
            kind := 'wrapper';
        elsif line like '%.php:%' and kind = 'cause' and reading = 'message' and current_lines <> '{}' then
            line := mend._without_location(line);
            kind := 'text';
        end if;

        if kind = 'text' then
            if reading = 'stack' and line not like ' %' then
                current_lines := array[line];
                reading := 'message';
            elsif reading = 'message' and cardinality(current_lines) < 200 then
                current_lines := current_lines || line;
            end if;
        elsif kind = 'frame' then
            reading := case when reading = 'message' and current_lines <> '{}' then 'frames' else reading end;
        elsif kind = 'pointer' then
            -- The line before was source code, or the name of a function.
            if reading = 'message' then
                current_lines :=
                    current_lines[1:greatest(cardinality(current_lines) - 1, (line not like '%^%')::integer)];
                reading := case when current_lines = '{}' then 'message' else 'frames' end;
            end if;
        elsif kind = 'fact' then
            if reading <> 'stack' and cardinality(current_lines) < 200 then
                current_lines := current_lines || line;
                reading := case when line like 'Response body%' then 'message' else reading end;
            end if;
        elsif kind = 'stack' then
            reading := 'stack';
        elsif kind = 'context' then
            current_lines := '{}'::text[];
            causes := '{}'::text[];
        elsif kind in ('cause', 'member') then
            exit when cardinality(groups || wrappers) > 30;
            wrappers := wrappers || array_to_string(current_lines, e'\n');
            if kind = 'member' then
                groups := groups || wrappers;
                wrappers := '{}'::text[];
                causes := '{}'::text[];
            end if;
            current_lines := case when kind = 'cause' then array[mend._without_location(line)] else '{}' end;
            reading := 'message';
        elsif kind = 'wrapper' then
            causes := array_to_string(current_lines, e'\n') || causes[1:30];
            current_lines := case when line like 'Next %' then array[mend._without_location(line)] else '{}' end;
            reading := 'message';
        else
            exit when not has_margin;
            reading := 'members';
        end if;
    end loop;
    return array_remove(groups || wrappers || array_to_string(current_lines, e'\n') || causes, '');
end
$$;

-- The kind of a line of a trace.
--
--   text      part of a message, unless it stands among frames
--   fact      part of a message wherever it stands, such as a status or a response body
--   frame     a stack frame, or the start of SQL or of anything else that follows a message
--   pointer   the second line of a frame, so the line before was not part of the message either
--   stack     frames follow, and then the error, as in Python
--   cause     the next error caused the one before this line
--   wrapper   the next error was caused by the one before this line
--   context   the next error only happened while the one before this line was being handled
--   member    the first error of an exception group follows
--   end       the other errors of an exception group follow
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

-- The first line of an error as `Type: message`, without the file, line number and prefix that its language adds.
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

-- An error's message, masked and cut to 8 kB. A longer trace loses its stack frames first, because the cut would
-- otherwise remove the causes in its middle.
create or replace function mend._clean_message(raw text) returns text
language sql stable
as $$
    select mend._clean(
        case when octet_length(raw) > 8192 then array_to_string(mend._errors_in(raw), e'\nCaused by: ') else raw end,
        8192)
$$;
