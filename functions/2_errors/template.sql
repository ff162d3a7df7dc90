-- Reduces an error's wording to a template that is the same for every occurrence of one fault. Ids, counts, dates,
-- hosts and paths are dropped, while statuses, error codes and the names of columns are kept. The entry point is
-- mend._template, whose result mend.fingerprint hashes. It first drops addresses with a regular expression, and then
-- judges each remaining word by its shape and its neighbours.

-- What is left of an error's wording without the parts that vary from one occurrence of a fault to the next.
create or replace function mend._template(wording text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := wording;
    words text[] collate "C";
    word text collate "C";
    previous text collate "C" := '';
    kept text collate "C" := '';
    after_number boolean := false;
begin
    if rest ~ $re$[./@:\\=][^ ]|[Hh]ost|ENOTFOUND|EAI_|lookup |onnection to |I[Dd]:|id:|ORA-$re$ then
        rest := mend._without_addresses(rest);
    end if;
    words := regexp_split_to_array(rest || ' ', $re$[^\w+/=\x80-\x10FFFF-]+$re$);

    if cardinality(words) > 200 then
        words := words[1:100] || words[cardinality(words) - 99:];
        rest := mend._excerpt(rest, 500);
    end if;
    for i in 1 .. cardinality(words) - 1 loop
        word := words[i];
        if word ~ '.[A-Z]|[0-9/]' then
            word := mend._lasting_part(previous, word, words[i + 1], rest);
            -- Keep SMTP's enhanced status with its reply code, as in 550 5.1.1.
            if word = words[i] and length(word) = 3 and words[i + 1] = left(word, 1) then
                word := concat_ws('.', word, words[i + 2], words[i + 3]);
            end if;
            after_number := word = '';
        elsif after_number
            and rtrim(word, 's') = any ('{"",m,second,minute,hour,day,am,pm,byte,kb,mb,row,time,attempt,item}')
            or word = any ('{Mon,Tue,Wed,Thu,Fri,Sat,Sun,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,-,+,=}')
            -- A name, as in "no mailbox for user alice".
            or previous = any ('{user,username,customer,tenant,member,owner,author,employee}')
            and not mend._is_prose(word)
        then
            word := '';
        else
            after_number := false;
        end if;
        previous := lower(words[i]);
        kept := kept || word;
    end loop;

    -- A long text was cut in its middle, at a place that moves with the length of its ids. Keeping only the ends stops
    -- that place from changing the fingerprint.
    return lower(case when octet_length(kept) > 600 then left(kept, 300) || right(kept, 300) else kept end);
end
$$;

-- Drops hosts, addresses, paths and request ids. Of a URL only the route is kept: /users/alice/cart is "users cart".
create or replace function mend._without_addresses(wording text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := replace(replace(replace(wording collate "C", 'ORA-', 'ORA '), 'HTTP/1.1', 'HTTP'),
        'HTTP/2', 'HTTP');
    parts text[] collate "C";
    segment text collate "C";
    previous text;
begin
    if rest like '%/%' then
        parts := string_to_array(regexp_replace(rest,
            $re$(?:://|(?:url:?|path:|GET|POST|PUT|PATCH|DELETE|HEAD) /)[^\s"']*$re$, e'\x01\\&\x01', 'g'), e'\x01');
        rest := parts[1];
        for i in 2 .. least(cardinality(parts), 40) by 2 loop
            previous := '';
            foreach segment in array (
                string_to_array(rtrim(split_part(replace(parts[i], '://', ''), '?', 1), ':,.)'), '/'))[2:8] || '{}'
            loop
                -- Under any other scheme, such as s3, the path names a file and not a route, and is dropped whole.
                exit when parts[i] like '://%' and parts[i - 1] not like all ('{%http,%https,%ws,%wss}');
                -- The segment after a plural is an id, as alice is in /users/alice.
                if segment ~ '^[a-z_]{2,20}$' and previous not like '%s' then
                    rest := rest || ' ' || segment;
                    previous := segment;
                else
                    previous := '';
                end if;
            end loop;
            rest := rest || ' ' || coalesce(parts[i + 1], '');
        end loop;
    end if;

    return regexp_replace(rest, $re$(?x)
          (?: [Hh]ost(?:=|:\ ) | ENOTFOUND\ | EAI_AGAIN\ | HostException:\ | resolve\ host:\ ) [\w.-]+
        | lookup\ [\w.-]+(?::|\ on) | Connection\ to\ [\w.-]+\ timed
        | (?:[Rr]equest|[Tt]race|Host)[\ _-]?[Ii][Dd] :?\ ?[\w+/=:-]+
        | [^\s(<[]* (?: [/\\][^\s/\\]+[/\\] | /[^\s/]+\.[A-Za-z] ) [^\s:,)]* | \ /\w[^\s:,)]*      # a path
        | (?: \m[A-Za-z]: | \\ ) \\+ (?: [^\s:\\|]+ (?:\ [^\s:\\|]+){0,4} \\+ )*      # on Windows, with spaces
          (?: (?:[^\s:\\|.]+\ ){1,4} [^\s:\\|.]+\.[A-Za-z]\w{1,3}\M | [^\s:,)]* )
        | [\w.+'-]+@[\w.@-]+ | \m[\w-]+\.(?: csv|pdf|jpe?g|png|json|txt|xlsx?|docx?|zip|xml|mp4)\M   # e-mail, a file
        | [a-z0-9.-]+ (?: :(?:[0-9]{4}|80|443)[0-9]*                                   # a host, by its port or domain
            | \.(?: com|net|org|io|dev|ai|co|uk|de|fr|internal|local|svc|example|test)\M )
        | \m[[:xdigit:]]* (?: ::|(?: :[[:xdigit:]]+){2}: ) [[:xdigit:]:]+\M            # IPv6, a MAC address
        $re$, ' 0 ', 'g');
end
$$;

-- What the template keeps of a word that has a digit, a slash or an inner capital. That is the word itself if it tells
-- one fault from another, and '' if it is an id or a count.
create or replace function mend._lasting_part(previous text, word text, following text, wording text) returns text
language plpgsql immutable
as $$
begin
    if word collate "C" ~ '[0-9]' then
        if previous in ('http', 'code', 'status') and length(word) = 3 then
            return word;
        end if;
        -- As in status=503.
        if word like any (array['%ode=___', '%tatus=___']) then
            return word;
        end if;
        return case
            when mend._names_fault(previous, lower(word collate "C"), following, wording) then word else ''
        end;
    end if;
    -- Letters drawn at random have more capitals than any name in camel case, and fewer vowels than any word.
    return case
        when word like any (array['%Error', '%Exception']) then word
        when word in ('GMT', 'UTC', 'AM', 'PM', 'KB', 'MB', 'GB', 'KiB', 'MiB', 'GiB') then ''
        when previous = 'id' and word not like e'%\\_%' then ''
        when word = upper(word collate "C") and word not like '%-%' then word
        when length(word) - length(translate(word, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', '')) >= 3 + length(word) / 12.0
            or word like any (array['%/%', '%=']) or word collate "C" ~ '^[a-z]+[_-][a-z]*[A-Z][A-Za-z]{8}' then ''
        else word
    end;
end
$$;

-- Whether a word with a digit tells one fault from another, as a status, an error code or address_line2 does, and not
-- just one occurrence from the next. Doubtful cases count as naming the fault, because two incidents for one fault do
-- less harm than one incident for two faults.
create or replace function mend._names_fault(previous text, word text, following text, message text)
returns boolean
language sql immutable parallel safe
as $$
    select case
        when previous = any('{constraint,column,index,relation,table,field,attribute,property}')
            then word >= 'a'
        when previous = any('{keyerror,key,named,reading,argument,parameter}')
            -- One digit, as in line2, or a short number within letters, as in sha256_sum.
            then word >= 'a' and (
                length(translate(word, '0123456789', '')) = length(word) - 1
                or right(word, 1) >= 'a' and length(btrim(word, 'abcdefghijklmnopqrstuvwxyz')) <= 3
            )
        when previous like any('{%code,%status,%errno,winerror,sqlstate,signal,exit,exited,http,ora}')
            then length(word) <= 5 or word >= 'a' and length(word) <= 8
        when word = any('{s3,ec2,int2,int4,int8,int16,int32,int64}') or word like any('{%error,%exception}')
            then true
        when following = any('{ms,rows,bytes,items,records,tokens,of,seconds}')
            then false
        when previous = 'with' and message like '%xited with ' || word || '%'
            then true
        when length(word) in (4, 5) and previous like '%error'
            then following = '' or message like any(array[
                '%rror ' || word || ':%', '%rror ' || word || ' (%', '%(' || word || ',%'
            ])
        when length(word) = 3 and word between '400' and '599'
            then previous like any(array[
                '', '%error', '%exception', 'returned', 'got', 'received', 'respon%', 'with', 'failed', 'smtp'
            ])
            or previous not in ('id', 'line', 'port', 'limit', 'requested', 'used', 'size', 'count', '/')
                and (message || ' ') like any(array[
                    '% (' || word || ')%', '%[' || word || ']%', '%> ' || word || ' %', '%: ' || word || ' %',
                    '%status of ' || word || '%', '% ' || word || ' response%', '% ' || word || ' error%'
                ])
        else false
    end
$$;

-- Whether the word after "user" or "customer" continues the sentence, as in "user not found", and so is not a name.
create or replace function mend._is_prose(word text) returns boolean
language sql immutable
as $$
    select length(word) > 5 and word like any (array['%ed', '%ing', '%ion', '%ent']) or lower(word) = any (
        '{not,is,was,has,had,does,did,must,may,can,cannot,could,with,without,for,in,on,to,or,and,already,unknown,'
        'id,name,email,limit,quota,rate,account,record,data,error,exists,lookup,sync,token,address,profile}')
$$;
