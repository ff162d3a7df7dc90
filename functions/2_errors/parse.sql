-- Separates an error's own wording from the values that it quotes. An error often repeats the user's data, as in `no
-- such product "timeout"`, and that data must decide neither its class nor its fingerprint. mend._parse_error is the
-- one parser behind classification, fingerprints and headlines. It has traces.sql split the text into a chain of
-- errors, and then drops the values from each. Quoted names of what broke, such as columns, are returned apart from the
-- wording, because they tell faults apart but say nothing of the class.

-- One line that says what broke. It has the error's type and message, and the root cause if the message does not
-- already include that.
create or replace function mend._headline(message text, error_type text default null) returns text
language plpgsql immutable
as $$
declare
    r constant mend._parsed_error := mend._parse_error(message);
    summary constant text :=
        nullif(mend._fit(btrim(regexp_replace(mend._head(r.message, 600) collate "C", e'\\s+', ' ', 'g')), 300), '');
    root constant text := btrim(regexp_replace(mend._head(r.root_cause, 400) collate "C", e'\\s+', ' ', 'g'));
    has_type constant boolean := strpos(split_part(summary, ': ', 1), split_part(error_type, '.', -1)) > 0;
begin
    return nullif(concat(
        concat_ws(': ', case when has_type is not true then error_type end, summary),
        ' (caused by ' || case when strpos(summary, root) = 0 then mend._fit(root, 200) end || ')'), '');
end
$$;

-- Parses an error's text. The result has the error that was raised last and its root cause, the wording of each without
-- values, the wording of the whole chain, and the quoted names. The root's fields are null unless there is a chain.
create or replace function mend._parse_error(message text, error_type text default null) returns mend._parsed_error
language plpgsql immutable
as $$
declare
    r mend._parsed_error := row(message, null, message, null, null, null);
    chain text[];
    error_text text;
    part record;
begin
    if message is null then
        return r;
    end if;

    chain := mend._errors_in(message);
    r.message := chain[1];
    r.wording := null;
    -- The message of Python's KeyError is only the quoted key. mend._role_of_quote needs the type in front of it to see
    -- that the key may be a name.
    if error_type like '%KeyError' and chain[1] not like '%KeyError%' then
        chain[1] := 'KeyError: ' || chain[1];
    end if;
    foreach error_text in array chain loop
        part := mend._without_values(mend._excerpt(error_text, 4000 / (cardinality(chain) + 1)));
        r.wording := concat_ws(' | ', r.wording, part.wording);
        r.names := concat(r.names, part.names);
        r.outer_wording := coalesce(r.outer_wording, part.wording);
    end loop;
    if cardinality(chain) > 1 then
        r.root_cause := error_text;
        r.root_wording := part.wording;
    end if;
    return r;
end
$$;

-- Splits one error's text into its own wording and the names that it quotes, and drops the values that the user
-- supplied. Quoted text is taken for a value unless mend._role_of_quote finds that it is something else. `depth` counts
-- the calls for messages that are quoted inside messages.
create or replace function mend._without_values(
    error_text text, depth integer default 0, out wording text, out names text
)
language plpgsql immutable
as $$
declare
    rest text collate "C" := error_text;
    parts text[] collate "C";
    inner_text text collate "C";
    nested record;
    pattern text;
    role text;
    -- How many brackets are open in a map or list of the user's, such as the input that a validation error repeats.
    open_brackets integer := 0;
begin
    -- Straighten curly quotes, which a SQL_ASCII database holds as three bytes each.
    if length(rest) < octet_length(rest) or pg_catalog.getdatabaseencoding() = 'SQL_ASCII' then
        rest := regexp_replace(rest, $re$[\u2018\u2019]|\xE2\x80[\x98\x99]$re$, '''', 'g');
        rest := regexp_replace(rest, $re$[\u201C-\u201E]|\xE2\x80[\x9C-\x9E]$re$, '"', 'g');
    end if;
    -- Drop SQL statements and the values that are printed without quotes, which are known by the words before them.
    if mend._has_bare_values(rest) then
        rest := regexp_replace(rest, $re$(?x)
              ( \)= | row\ contains\ | key\ value\ is\ | dup\ key: | \[parameters: | not\ found\ in:
                | sysopen\ - | UUID\ string: | (?: FileNotFound|NoSuchFile)Exception: ) [^\n]*
            | (?: \[SQL: | ;\ SQL\ \[ | SQL\ statement | ,\ SQL:\ ) (?: [^]] | \][^\n;] )*
            | input_value=[^\n]*,\ input_type | annot\ convert\ [^\n]*\ to\ a\ BigInt
            | /[^\n:]*(:\ no\ such\ file) | Duplicate\ key\ [^\n]*\(attempted\ merging[^\n]*
            | operator\ to\ search\ for\ [^\n]*
            $re$, e'\\1\\2 ', 'g');
    end if;
    if rest not like all (array['%"%', '%''%', '%`%']) then
        wording := rest;
        return;
    end if;

    -- Split the text so that the even elements of `parts` are its quotations. An apostrophe inside a word neither opens
    -- nor closes a quotation.
    pattern := $re$(?x)
          (?: \Y | \m[bu] ) ' (?: [^'\\\n] | \\. | '\w )* '\Y
        | \Y " (?: [^"\\\n] | \\. )* " | ` [^`'\n]* [`'] $re$;
    -- A quotation that spans lines must end where a word does. Otherwise a stray quote would pair with the opening
    -- quote of the next quotation.
    if strpos(rest, e'\n') > 0 then
        pattern := pattern
            || $re$| \Y (?: ' (?: [^'\\] | \\. | \w'\w )* ' | " (?: [^"\\] | \\. )* " | ` [^`']* ` ) \Y$re$;
    end if;
    parts := string_to_array(
        regexp_replace(replace(mend._title_as_message(rest), e'\x01', ' '), pattern, e'\x01\\&\x01', 'g'), e'\x01');
    wording := parts[1];
    for i in 2 .. least(cardinality(parts), 160 / (1 + 3 * depth)) by 2 loop
        inner_text := substr(left(ltrim(parts[i], 'bu'), -1), 2);
        role := case when open_brackets = 0 then
            mend._role_of_quote(lower(right(wording, 60)), inner_text, parts[i + 1])
        end;
        if open_brackets > 0 or role = 'data' then
            open_brackets := greatest(0, open_brackets
                + length(translate(parts[i + 1], '}]', '')) - length(translate(parts[i + 1], '{[', '')));
            wording := wording || case when open_brackets = 0 then ' | ' || ltrim(parts[i + 1], ':=> ') else '' end;
            continue;
        end if;
        case role
            when 'name' then
                names := concat(names, ' ', inner_text);
                wording := wording || ' | ';
            when 'own' then
                if depth < 2 and inner_text ~ '["''`]' then
                    nested := mend._without_values(
                        replace(replace(replace(inner_text, e'\\"', '"'), e'\\''', ''''), e'\\n', ' '), depth + 1);
                    inner_text := nested.wording;
                    names := concat(names, nested.names);
                end if;
                wording := wording || ' ' || inner_text;
            else
                wording := wording || ' | ';
        end case;
        wording := wording || parts[i + 1];
    end loop;
end
$$;

-- Whether a text may hold SQL, or a value that is printed without quotes. This is a cheap test that spares most errors
-- the regular expression in mend._without_values, so it must cover each form that is added there.
create or replace function mend._has_bare_values(error_text text) returns boolean
language sql immutable
as $$
    select error_text like any (array[
        '%)=(%', '%row contains%', '%key%:%', '%key value is%', '%Duplicate key%', '%SQL%', '%[parameters: %',
        '%=%input%', '%BigInt%', '%File%Exception%', '%sysopen%', '%: no such file%', '%UUID string%', '% search for %'
    ])
$$;

-- What a piece of quoted text in an error is, judging by the text around it. `before` is in lower case.
--
--   own     the error's own wording, such as a provider's message or code, or the key that labels one
--   name    the name of what broke, such as a column
--   data    the key of a map or list that is no part of the error, whose contents are all dropped
--   value   anything else, which may be the user's
create or replace function mend._role_of_quote(before text, quoted text, after text) returns text
language plpgsql immutable
as $$
declare
    lead constant text collate "C" := rtrim(before, ' :=>([');
    label constant text collate "C" :=
        replace(substr(lead, length(rtrim(lead, 'abcdefghijklmnopqrstuvwxyz_')) + 1), '_', '');
    labels constant text[] := '{message,msg,error,errors,errormessage,errormsg,errordescription,errorsummary,'
        'description,desc,detail,details,reason,code,errorcode,declinecode,errortype,type,status,statuscode,'
        'statustext,statusmessage,httpstatus,sqlstate,body,response,cause,err,exception,errcode,errmsg,errno,'
        'stopreason,finishreason,blockreason,refusal}'::text[];
begin
    if label = '' then
        -- A key in JSON, or in a map as most languages print one.
        if right(rtrim(before, e' \n'), 1) in ('{', ',') and left(ltrim(after), 1) in (':', '=') then
            return case
                when replace(lower(quoted), '_', '') = any (labels) then 'own'
                when left(ltrim(after, e':=> \n'), 1) in ('{', '[')
                    and lower(quoted) not like all ('{%error%,%exception%,%response,fault,meta,result}') then 'data'
                else 'value'
            end;
        end if;
    elsif label = 'keyerror' or lead like any (array['%key not found', '%array key']) then
        -- A missing key may be the name of a field or an id, and only a name belongs in the fingerprint.
        if quoted collate "C" ~ '^[a-z_-]+$' then
            return 'name';
        end if;
        return case when quoted like '% %' or mend._template('key ' || quoted) = 'key' then 'value' else 'name' end;
    elsif label = any ('{constraint,column,relation,table,index,attribute,named,reading,setting,field,property,'
        'function,method,module,argument,parameter,variable,constant,class,schema,invoke,enum}')
        or lead like any (array['%for key', '%missing key', '%required key', '%import name'])
        or after like ' is not defined%'
    then
        return case
            -- A violation of an index such as pg_type_typname_nsp_index means that two connections raced to create the
            -- same object. A built-in rule matches that name, so it stays in the wording.
            when quoted like 'pg%nsp_index' then 'own'
            when quoted like any (array['% %', '%/%']) then 'value'
            else 'name'
        end;
    elsif label = any (labels) then
        if rtrim(before) <> lead or label = any ('{error,message,code,reason}') then
            return 'own';
        end if;
    elsif label like any (array['%error', '%exception']) then
        -- The text quoted after an exception's type is its message, unless a sentence continues after the quote.
        if rtrim(before) <> lead and label not in ('valueerror', 'syntaxerror')
            and left(after, 2) collate "C" not between ' a' and ' z'
        then
            return 'own';
        end if;
    end if;

    return case
        when left(quoted, 2) = any (array['{"', '{''', '[{', e'{\\'])
            or label = any ('{returned,said,says,replied,responded,answered}')
            -- Google names the limit that was met, and Guzzle quotes the status.
            or lead like any (array['% and limit', '%quota limit', '%resulted in a'])
            or before || after = '' and quoted like '% %'
        then 'own'
        -- Text quoted after a status or an errno is a message, as in (111, 'Connection refused').
        when label = '' and before ~ '(?:[(][0-9-]+,|, [45][0-9][0-9],|(?:^|: |http |status |code )[1-5][0-9][0-9]:?) $'
        then 'own'
        else 'value'
    end;
end
$$;
