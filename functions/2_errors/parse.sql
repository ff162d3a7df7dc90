create or replace function mend.fingerprint(
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null
)
returns text
language plpgsql immutable security definer
set search_path = pg_catalog, pg_temp
as $$
declare
    r constant mend._parsed_error := mend._parse_error(message, error_type);
    -- A chain is known by its two ends, since how many wrappers lie between them is an accident.
    fault constant text := concat(
        mend._template(coalesce(r.outer_wording || ' | ' || r.root_wording, r.wording, '')), e'\n', r.names, e'\n',
        btrim(mend._head(error_type, 200)), e'\n', btrim(mend._head(code, 200)), e'\n', http_status);
begin
    -- decode() yields the bytes as stored, where convert_to() can refuse those of a SQL_ASCII database.
    return left(encode(sha256(decode(replace(fault, e'\\', '/'), 'escape')), 'hex'), 16);
end
$$;

comment on function mend.fingerprint(text, text, text, integer) is
'A short hash that is equal for one fault whatever its ids, addresses, paths and quoted values, and differs '
'between statuses, error codes, root causes and the names of constraints or columns. Never null.';

-- One line that says what broke: the error's type and message, and its root cause if that is another.
create or replace function mend._headline(message text, error_type text default null) returns text
language plpgsql immutable
as $$
declare
    r constant mend._parsed_error := mend._parse_error(message);
    said constant text :=
        nullif(mend._fit(btrim(regexp_replace(mend._head(r.message, 600) collate "C", e'\\s+', ' ', 'g')), 300), '');
    root constant text := btrim(regexp_replace(mend._head(r.root_cause, 400) collate "C", e'\\s+', ' ', 'g'));
    has_type constant boolean := strpos(split_part(said, ': ', 1), split_part(error_type, '.', -1)) > 0;
begin
    return nullif(concat(
        concat_ws(': ', case when has_type is not true then error_type end, said),
        ' (caused by ' || case when strpos(said, root) = 0 then mend._fit(root, 200) end || ')'), '');
end
$$;

-- The one reading of an error: first which error matters, then which of its words are its own.
create or replace function mend._parse_error(message text, error_type text default null) returns mend._parsed_error
language plpgsql immutable
as $$
declare
    r mend._parsed_error := row(message, null, message, null, null, null);
    chain text[];
    said text;
    part record;
begin
    if message is null then
        return r;
    end if;

    chain := mend._errors_in(message);
    r.message := chain[1];
    r.wording := null;
    -- Python's KeyError has its key for a message.
    if error_type like '%KeyError' and chain[1] not like '%KeyError%' then
        chain[1] := 'KeyError: ' || chain[1];
    end if;
    foreach said in array chain loop
        part := mend._without_values(mend._excerpt(said, 4000 / (cardinality(chain) + 1)));
        r.wording := concat_ws(' | ', r.wording, part.wording);
        r.names := concat(r.names, part.names);
        r.outer_wording := coalesce(r.outer_wording, part.wording);
    end loop;
    if cardinality(chain) > 1 then
        r.root_cause := said;
        r.root_wording := part.wording;
    end if;
    return r;
end
$$;

-- Splits one error's text into its own words and the names that it quotes, and drops what the user supplied.
-- A quotation is taken for a value unless mend._role_of_quote knows better.
create or replace function mend._without_values(said text, depth integer default 0, out wording text, out names text)
language plpgsql immutable
as $$
declare
    rest text collate "C" := said;
    parts text[] collate "C";
    inner_text text collate "C";
    nested record;
    pattern text;
    role text;
    -- How many brackets are open in a value of the user's, such as the input that a validation error repeats.
    hidden integer := 0;
begin
    -- Curly quotes, as characters or as the bytes that a SQL_ASCII database has for them.
    if length(rest) < octet_length(rest) or pg_catalog.getdatabaseencoding() = 'SQL_ASCII' then
        rest := regexp_replace(rest, $re$[\u2018\u2019]|\xE2\x80[\x98\x99]$re$, '''', 'g');
        rest := regexp_replace(rest, $re$[\u201C-\u201E]|\xE2\x80[\x9C-\x9E]$re$, '"', 'g');
    end if;
    -- Values that are printed without quotes, known by the words before them.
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

    -- Every second part is a quotation. An apostrophe inside a word neither opens nor closes one.
    pattern := $re$(?x)
          (?: \Y | \m[bu] ) ' (?: [^'\\\n] | \\. | '\w )* '\Y
        | \Y " (?: [^"\\\n] | \\. )* " | ` [^`'\n]* [`'] $re$;
    -- One that spans lines must end where a word does, so that a stray quote does not pair with the next to open.
    if strpos(rest, e'\n') > 0 then
        pattern := pattern
            || $re$| \Y (?: ' (?: [^'\\] | \\. | \w'\w )* ' | " (?: [^"\\] | \\. )* " | ` [^`']* ` ) \Y$re$;
    end if;
    parts := string_to_array(
        regexp_replace(replace(mend._title_as_message(rest), e'\x01', ' '), pattern, e'\x01\\&\x01', 'g'), e'\x01');
    wording := parts[1];
    for i in 2 .. least(cardinality(parts), 160 / (1 + 3 * depth)) by 2 loop
        inner_text := substr(left(ltrim(parts[i], 'bu'), -1), 2);
        role := case when hidden = 0 then mend._role_of_quote(lower(right(wording, 60)), inner_text, parts[i + 1]) end;
        if hidden > 0 or role = 'data' then
            hidden := greatest(0, hidden
                + length(translate(parts[i + 1], '}]', '')) - length(translate(parts[i + 1], '{[', '')));
            wording := wording || case when hidden = 0 then ' | ' || ltrim(parts[i + 1], ':=> ') else '' end;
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

-- Whether a text may hold SQL, or a value that is printed without quotes. mend._without_values has the exact forms.
create or replace function mend._has_bare_values(said text) returns boolean
language sql immutable
as $$
    select said like any (array[
        '%)=(%', '%row contains%', '%key%:%', '%key value is%', '%Duplicate key%', '%SQL%', '%[parameters: %',
        '%=%input%', '%BigInt%', '%File%Exception%', '%sysopen%', '%: no such file%', '%UUID string%', '% search for %'
    ])
$$;

-- What a quotation in an error is, from the words around it. `before` is in lower case.
--
--   own     the error's own words: a provider's message or code, or the key that labels one
--   name    the name of what broke, such as a column
--   data    the key of a map or list that is no part of the error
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
        'statustext,statusmessage,httpstatus,sqlstate,body,response,cause,err,exception,errcode,errmsg,errno}'::text[];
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
        -- A missing key may as well be an id.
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
            -- Two connections raced to add a row to this catalog.
            when quoted like 'pg%nsp_index' then 'own'
            when quoted like any (array['% %', '%/%']) then 'value'
            else 'name'
        end;
    elsif label = any (labels) then
        if rtrim(before) <> lead or label = any ('{error,message,code,reason}') then
            return 'own';
        end if;
    elsif label like any (array['%error', '%exception']) then
        -- An exception's argument is its message, unless a sentence goes on from it.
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
        -- After a status or an errno, as in (111, 'Connection refused').
        when label = '' and before ~ '(?:[(][0-9-]+,|, [45][0-9][0-9],|(?:^|: |http |status |code )[1-5][0-9][0-9]:?) $'
        then 'own'
        else 'value'
    end;
end
$$;
