-- Checks of the arguments that callers pass to public functions. Most of these checks return the value that they were
-- given, so a caller can check and assign in one expression, and most let null pass, because null means that the
-- argument was left out. A bad value raises SQLSTATE 22023, a size past a limit raises MN004, and a call that does not
-- fit the state of its object raises MN003.

-- Raises a refusal. Its text goes to logs and terminals, and a misplaced argument may be a password or a whole
-- document. So whatever a refusal repeats of an argument passes through mend._repeatable, here or where it is raised.
create or replace function mend._raise(code text, problem text, advice text) returns void
language plpgsql immutable as $$
begin
    raise exception using errcode = code, message = mend._repeatable(problem, 600), hint = mend._clean(advice, 2000);
end;
$$;

-- As much of a text as a refusal may repeat: one line of at most `max_bytes`, with its secrets masked. Of a URL only
-- the scheme stays, since any part of a notification service's URL may be its token.
create or replace function mend._repeatable(given text, max_bytes integer) returns text
language plpgsql immutable strict as $$
declare
    masked constant text := regexp_replace(mend._clean(given, 2000) collate "C", $re$://[^\s'"]+$re$, '://***', 'g');
    shown constant text := regexp_replace(masked collate "C", $re$\s*[\n\r]\s*$re$, ' ', 'g');
begin
    return case when octet_length(shown) <= max_bytes then shown else mend._fit(shown, max_bytes - 3) || '...' end;
end;
$$;

-- A caller's value in quotes, for the text of a refusal.
create or replace function mend._quote_given(given text) returns text
language sql immutable as $$
    select pg_catalog.quote_nullable(mend._repeatable(given, 200));
$$;

-- Raises unless `ok`, with a hint that `argument` must be `expected`. A null `ok` passes, since an argument that was
-- left out is not a bad one.
create or replace function mend._require(ok boolean, argument text, given anycompatible, expected text)
returns void
language sql stable as $$
    select case when not ok then mend._bad_argument(argument, given::text, expected) end;
$$;

-- Raises unless `ok` is true, without repeating the argument, which may be a secret.
create or replace function mend._require_unquoted(ok boolean, argument text, expected text) returns void
language sql stable as $$
    select case
        when ok is not true then mend._raise('22023', 'bad ' || argument, format('%s must be %s.', argument, expected))
    end;
$$;

create or replace function mend._bad_argument(argument text, given text, expected text) returns void
language plpgsql stable as $$
begin
    perform mend._raise(
        '22023', format('bad %s: %s', argument, mend._quote_given(given)),
        format('%s must be %s.', argument, expected));
end;
$$;

-- Raises MN004 if `size` is past `maximum`. `what` is the subject of the message, such as "the number of rules".
create or replace function mend._at_most(what text, size bigint, maximum bigint) returns void
language plpgsql immutable as $$
begin
    if size > maximum then
        raise exception '% is %, past the limit of %', what, size, maximum
            using errcode = 'MN004', hint = 'Send less at a time, or store the data elsewhere and refer to it.';
    end if;
end;
$$;

-- Raises MN003, for a call whose arguments are valid but whose queue, task or run is in no state for it.
create or replace function mend._wrong_state(problem text, advice text) returns void
language plpgsql immutable as $$
begin
    perform mend._raise('MN003', problem, advice);
end;
$$;

-- Checks the name of a queue, step, org or the like. A name may not hold chr(31), which separates the org from the site
-- in a scope key.
create or replace function mend._name(name text, argument text) returns text
language plpgsql stable as $$
begin
    if btrim(name) = '' or octet_length(name) > 200 or strpos(name, chr(31)) > 0 then
        perform mend._require(false, argument, name, 'printable text of 1 to 200 bytes');
    end if;
    return name;
end;
$$;

-- Checks that `word` is one of `allowed`, whatever its case and the space around it, and returns it as `allowed` spells
-- it.
create or replace function mend._word(word text, argument text, allowed text[]) returns text
language plpgsql stable as $$
begin
    perform mend._require(
        mend._fold(word) = any (allowed), argument, word, 'one of ' || array_to_string(allowed, ', '));
    return mend._fold(word);
end;
$$;

-- A word in lower case and without the space around it, so that it can be compared with what a person typed.
create or replace function mend._fold(word text) returns text
language sql immutable as $$
    select pg_catalog.lower(pg_catalog.btrim(word, e' \t\r\n'));
$$;

-- Checks that a key is at most 1,024 bytes long.
create or replace function mend._key(key text) returns text
language plpgsql immutable as $$
begin
    if octet_length(key) > 1024 then
        perform mend._at_most('the size in bytes of key', octet_length(key), 1024);
    end if;
    return key;
end;
$$;

-- Checks a duration and returns it in seconds alone, so that a day is 24 hours even when the clocks change.
create or replace function mend._duration(span interval, argument text, shortest interval default '0')
returns interval
language plpgsql stable as $$
begin
    if span not between shortest and interval '100 years' then
        perform mend._require(false, argument, span, format('from %s to 100 years', shortest));
    end if;
    return make_interval(secs => date_part('epoch', span));
end;
$$;

-- Checks a cost or a spending cap.
create or replace function mend._amount(amount numeric, argument text) returns numeric
language plpgsql stable as $$
begin
    if amount not between 0 and 1e18 then
        perform mend._require(false, argument, amount, 'a number from 0 to 1e18');
    end if;
    return amount;
end;
$$;

-- Checks the number of tasks or items that one call takes or asks for. Null is refused.
create or replace function mend._batch_size(size integer, argument text) returns integer
language plpgsql stable as $$
begin
    if size is null or size not between 0 and 10000 then
        perform mend._at_most(argument, size, 10000);
        perform mend._require(false, argument, size, 'from 0 to 10000');
    end if;
    return size;
end;
$$;

-- Checks the number of tasks or items that a call asks for, and returns how many it may lease. PostgREST cuts a result
-- at its `db-max-rows` after the function has run, so a lease beyond that would reach nobody. It sets request.method
-- in each request, but its limit can be seen only if it is configured in the database. Otherwise it is taken to be
-- Supabase's. `rows_before` is how many other rows the result starts with.
create or replace function mend._lease_size(size integer, argument text, rows_before integer default 0) returns integer
language plpgsql stable as $$
declare
    room integer;
begin
    if size between 0 and 10000 and (current_setting('request.method', true) <> '') is not true then
        return size;
    end if;
    size := mend._batch_size(size, argument);
    room := coalesce(substring(current_setting('pgrst.db_max_rows', true), '^[0-9]{1,9}$')::integer, 1000);
    perform mend._at_most('the number of outcomes in one response', rows_before, room);
    return least(size, room - rows_before);
end;
$$;

-- The number of elements in an array argument. PostgREST makes [[1,2],[3,4]] an array of two dimensions, in
-- which PostgreSQL counts four, so that is refused.
create or replace function mend._array_length(elements anyarray, argument text) returns integer
language plpgsql stable as $$
begin
    if array_ndims(elements) > 1 then
        raise exception 'bad %: an array of % dimensions', argument, array_ndims(elements)
            using errcode = '22023',
                hint = format('%s must be a flat list. Wrap an element that is a JSON array in an object.', argument);
    end if;
    return cardinality(elements);
end;
$$;

-- Checks a payload or result, which may have at most 1 MB of text and 2,000 levels of nesting.
create or replace function mend._document(document jsonb, argument text) returns jsonb
language plpgsql stable strict as $$
begin
    if not mend._may_be_large(document) then
        return document;
    end if;

    if pg_column_size(document) > 2000 or pg_column_compression(document) is not null then
        -- At a depth not far beyond this limit, PostgreSQL's own jsonb functions run out of stack.
        perform mend._at_most('the depth of ' || argument, 2001, 2000) where document @? 'strict $.**{2001}';
        -- A number such as 1e100000 is stored in a few bytes and prints as 100 kB. The running sum raises as soon as it
        -- passes the limit, before the cast to text below can print many such numbers.
        perform mend._at_most('the size in bytes of ' || argument, n.digits, 1048576)
        from (
            select sum(length(v::text)) over (rows unbounded preceding) as digits
            from pg_catalog.jsonb_path_query(document, 'strict $.** ? (@.type() == "number")') v
        ) n
        where n.digits > 1048576;
    end if;
    if octet_length(document::text) > 1048576 then
        perform mend._at_most('the size in bytes of ' || argument, octet_length(document::text), 1048576);
    end if;
    return document;
end;
$$;

create or replace function mend._check_documents(documents jsonb[], argument text) returns void
language plpgsql stable as $$
begin
    perform mend._document(d, argument) from unnest(documents) d where mend._may_be_large(d);
end;
$$;

-- Whether a document needs the checks of mend._document. The 1 MB limit is on the document's text, which is costly to
-- produce. An uncompressed jsonb value of 100 bytes holds at most seven numbers, and even the seven longest print as
-- less than 1 MB.
create or replace function mend._may_be_large(document jsonb) returns boolean
language sql stable as $$
    select coalesce(pg_column_size(document) > 100 or pg_column_compression(document) is not null, false);
$$;
