create or replace function mend.parse_retry_after(header text)
returns interval
language plpgsql volatile security definer
set search_path = pg_catalog, pg_temp
as $$
declare
    longest constant numeric := 100 * 365 * 86400::numeric;
    months constant text[] := '{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}'::text[];
    value text collate "C" := lower(btrim(mend._head(header, 200), e' \t\r\n') collate "C");
    parts text[];
    now timestamptz;
    this_year integer;
    year integer;
    seconds numeric;
begin
    if btrim(value, '0123456789') in ('', '.') and value not in ('', '.') then
        seconds := value::numeric;
    else
        -- RFC 9110, 5.6.7. The fields are read here because a cast would obey DateStyle and TimeZone.
        parts := regexp_match(value, $re$(?x)^[a-z]{3,9},?\ +
            (?: (\d\d?)[\ -]([a-z]{3})[\ -](\d{4}|\d\d)\ (\d\d):(\d\d):(\d\d)\ (?: gmt|utc|\+0000)
              | ([a-z]{3})\ +(\d\d?)\ (\d\d):(\d\d):(\d\d)\ (\d{4})
            )$ $re$);
        if parts is null then
            return null;
        elsif parts[1] is null then
            parts := array[parts[8], parts[7], parts[12]] || parts[9:11];
        end if;

        now := mend.now();
        year := parts[3]::integer;
        if length(parts[3]) = 2 then
            -- The latest year with these digits that is at most 50 years ahead.
            this_year := extract(year from now at time zone 'UTC')::integer;
            year := this_year + 50 - (this_year + 50 - year) % 100;
        end if;
        begin
            seconds := extract(epoch from make_timestamp(
                year, array_position(months, parts[2]), parts[1]::integer,
                parts[4]::integer, parts[5]::integer, parts[6]::float8
            )) - extract(epoch from now);
        exception when datetime_field_overflow then
            return null;
        end;
    end if;

    -- Hours, never days: a day added to a timestamptz is 23 or 25 hours when the clocks change.
    return case when seconds is not null then
        make_interval(secs => least(greatest(seconds, 0), longest)::float8)
    end;
end
$$;

comment on function mend.parse_retry_after(text) is
'The wait that a Retry-After header asks for, given as seconds or as an HTTP date. '
'A date in the past gives zero, anything unreadable gives null, and the most it returns is 100 years.';

-- The built-in rule that decides an error, or null.
create or replace function mend._builtin_rule(message text, error_type text, code text, http_status integer)
returns mend._classification
language plpgsql immutable
as $$
declare
    r mend._parsed_error;
    wording text := message;
    passed text;
    best mend._ranked_rule;
    other mend._ranked_rule;
begin
    -- The arguments are read as a client library would have printed them. A bar keeps a phrase from spanning two.
    if num_nonnulls(code, http_status) > 0 then
        passed := concat(' | errorcode ' || code, ' | http ' || replace(http_status::text, '-', '0'));
    end if;
    -- Most errors are one short line with nothing in it to take apart.
    if octet_length(message) > 1500 or message collate "C" ~ $re$["'`\n\x1b\x80\u2018\u201C\u201E]|---> |[.]php$re$
        or mend._has_bare_values(message)
    then
        r := mend._parse_error(message, error_type);
        wording := r.wording;
        -- A root cause that is more than a hint outweighs whatever was wrapped around it.
        if r.root_wording is not null then
            best := mend._best_rule(concat(r.root_wording, passed));
            best := case when best.rank < 40 and best.class <> 'unknown' then best end;
        end if;
    end if;
    best := coalesce(best, mend._best_rule(concat_ws(' | ', wording, error_type, passed)));
    -- A plain retry needs no second thought.
    if best.class in ('transient', 'timeout') then
        return row(best.class, best.rule)::mend._classification;
    end if;

    -- No list has every vendor's codes, so before giving up, read KMSThrottlingException as three words.
    if coalesce(best.class = 'permanent' and best.rank > 40, true) then
        wording := concat_ws(' | ', wording, error_type, passed);
        if wording collate "C" ~ '[a-z][EF]|[Cc]ode[ :=]|occurred [(]' then
            other := mend._best_rule(mend._codes_as_words(wording));
            if other.class <> 'permanent' and (best.rank is not null or other.class not in ('auth', 'quota')) then
                best := other;
            end if;
        end if;
    end if;

    -- What the caller passed comes first, unless it is what matched, or a status that every fault is sent under.
    if passed is not null
        and not starts_with(reverse(' ' || best.rule), reverse(' ' || coalesce(code, http_status::text)))
        and (code is not null or http_status not in (400, 403, 500))
    then
        other := mend._best_rule(passed);
        if mend._may_refine(other, best, http_status) is not true then
            best := other;
        end if;
    end if;
    return case when best.class <> 'unknown' then row(best.class, best.rule)::mend._classification end;
end
$$;

-- The best built-in rule that matches some wording, or null.
-- See mend._index_rules for the ranks.
create or replace function mend._best_rule(wording text) returns mend._ranked_rule
language plpgsql immutable
as $$
declare
    said text collate "C" := wording;
    line text collate "C";
    word text collate "C";
    words text[] collate "C";
    candidates jsonb;
    candidate mend._ranked_rule;
    -- The numbers in the text that some rule takes for a code, and those rules.
    codes text[] collate "C";
    code_rules mend._ranked_rule[];
    best mend._ranked_rule;
    best_rank integer := 99;
begin
    -- The words in a URL name a resource and not a fault.
    if said like '%://%' then
        said := regexp_replace(said, e'://[^\\s"'']*[^\\s"'':]', '', 'g');
    end if;
    line := mend._words(said);

    words := string_to_array(line, ' ');
    -- A word repeated through a long message is looked up once.
    if cardinality(words) > 60 then
        words := array(select w from unnest(words) with ordinality as u (w, n) group by w order by min(n));
    end if;

    foreach word in array coalesce(words, '{}') loop
        candidates := mend._rule_index() -> word;
        continue when ((candidates -> 1)::integer < best_rank) is not true;
        for i in 0 .. jsonb_array_length(candidates) - 1 by 4 loop
            continue when line not like (candidates ->> i);
            candidate := row(
                (candidates -> i + 1)::integer, candidates ->> i + 2, candidates ->> i + 3)::mend._ranked_rule;
            exit when candidate.rank >= best_rank;
            if candidates ->> i = '%' then
                codes := codes || word;
                code_rules := code_rules || candidate;
            else
                best := candidate;
                best_rank := best.rank;
                exit;
            end if;
        end loop;
    end loop;

    -- Telling a code from an id is costly, so that waits until no phrase has beaten it.
    if codes is not null then
        for i in 1 .. cardinality(codes) loop
            if (code_rules[i]).rank < best_rank and mend._is_code(codes[i], line, said) then
                best := code_rules[i];
                best_rank := best.rank;
            end if;
        end loop;
    end if;

    -- Every library has a timeout class of its own, and they all end alike.
    if best_rank > 34 and line like any (array['%timeouterror %', '%timeoutexception %']) then
        return row(34, 'timeout', 'exception type')::mend._ranked_rule;
    end if;
    return best;
end
$$;

-- The installer replaces this body with its result: see sql/rule_index.sql.
create or replace function mend._rule_index() returns jsonb
language sql immutable parallel safe as $$
    select mend._index_rules();
$$;

-- The built-in rules, filed under the rarest word of each: {word: [pattern, rank, class, rule, ...]}, with
-- four elements for each rule and the best first. The pattern of a code is '%'.
-- The installer keeps the result as mend._rule_index(). A message then costs a binary search per word,
-- however many rules there are.
--
-- A rule list has rows of (source, weight, class, phrases). A phrase matches whole words, whatever
-- their case and punctuation; * stands for any text, and #503 for 503 written as a code.
-- The lowest rank wins: first by weight, then by class, where permanent comes last.
--
--   overrides   corrects a broader rule: a quota per minute is a rate limit
--   names       names the fault
--   suggests    a status or family of errors that covers several faults
--   hints       a word that decides only when nothing else does
--
-- The class unknown vetoes whatever ranks after it.
create or replace function mend._index_rules()
returns jsonb
language sql immutable parallel safe
as $$
    with lists as (
        select * from mend._rules_postgres()
        union all select * from mend._rules_databases()
        union all select * from mend._rules_schemas()
        union all select * from mend._rules_protocols()
        union all select * from mend._rules_runtimes()
        union all select * from mend._rules_services()
        union all select * from mend._rules_clouds()
        union all select * from mend._rules_wording()
    ),

    rules as materialized (
        select
            10 * array_position(array['overrides', 'names', 'suggests', 'hints'], weight)
            + array_position(
                array['quota', 'rate_limited', 'auth', 'timeout', 'transient', 'unknown', 'permanent'], class
            ) as rank,
            mend._words(ltrim(phrase, '#')) collate "C" as words,
            phrase like '#%' as is_code,
            class,
            (coalesce(source || ' ', '') || ltrim(phrase, '#')) collate "C" as rule
        from lists, unnest(phrases) as phrase
    ),

    uses as (
        select rules.*, word, count(*) over (partition by word) as times
        from rules, unnest(string_to_array(btrim(words), ' ')) as word
        where strpos(word, '*') = 0
    ),

    filed as (
        select distinct on (rule, rank)
            word, rank, class, rule, is_code,
            case when is_code then '%' else '%' || translate(replace(words, ' * ', '* '), '*', '%') || '%' end
                as pattern
        from uses
        -- Short words are rare in rules but common in messages.
        order by
            rule, rank, length(word) < 4 and word not between '400' and '599',
            times, length(word) desc, word
    )

    select jsonb_object_agg(word, candidates)
    from (
        select word, jsonb_agg(field order by rank, is_code, rule, place) as candidates
        from filed
        cross join jsonb_array_elements(jsonb_build_array(pattern, rank, class, rule))
            with ordinality as fields (field, place)
        group by word
    ) as by_word
$$;

-- Lower-case words with one space between and around them. Messages and rules both pass through here,
-- so rate_limit_exceeded, RateLimitExceeded and RATE_LIMIT_EXCEEDED are one word. A slash does not
-- split, which keeps the parts of a path from reading as words.
-- Nested replace() is several times faster than translate() or regexp_replace().
create or replace function mend._words(phrase text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    line text collate "C" := replace(replace(replace(replace(replace(replace(replace(
        lower((' ' || phrase || ' ') collate "C"),
        '_', ''), '.', ' '), ',', ' '), ':', ' '), '-', ' '), '(', ' '), ')', ' ');
begin
    -- Most messages have no other punctuation, and one scan says so.
    if line ~ e'[]["''`{}<>;=!\\\\\\n\\r\\t]' then
        line := replace(replace(replace(replace(replace(replace(replace(replace(replace(
            replace(replace(replace(replace(replace(replace(replace(replace(replace(
            line,
            ' b''', ' '), e'\\n', ' '), -- as Python prints bytes and newlines
            '"', ' '), '''', ' '), '`', ' '), '[', ' '), ']', ' '), '{', ' '), '}', ' '), '<', ' '),
            '>', ' '), ';', ' '), '=', ' '), '!', ' '), e'\\', ' '), e'\n', ' '), e'\r', ' '), e'\t', ' ');
    end if;
    while strpos(line, '  ') > 0 loop
        line := replace(line, '  ', ' ');
    end loop;
    return line;
end
$$;

-- The codes and types in a text, such as ThrottledException or SLOW_DOWN, split into words. Null if it has none.
create or replace function mend._codes_as_words(wording text) returns text
language plpgsql immutable
as $$
declare
    codes text collate "C";
begin
    select string_agg(code[1], ' | ') into codes
    from regexp_matches(wording collate "C", $re$(?x)
        (?: \m[A-Za-z]+ (?: Exception|Error|Fault) | [Cc]ode[\ :=]+[\w.]+ | occurred\ \([\w.]+ ) \M
        $re$, 'g') as code;
    return regexp_replace(replace(codes, '_', ' '), '([a-z])([A-Z])|([A-Z])([A-Z][a-z])', e'\\1\\3 \\2\\4', 'g');
end
$$;

-- Whether the rule that an error's words `said` may replace the one for the status or code that was `passed`.
-- The tens of a rank are the rule's weight; see mend._index_rules.
create or replace function mend._may_refine(passed mend._ranked_rule, said mend._ranked_rule, http_status integer)
returns boolean
language sql immutable
as $$
    select case
        when passed.rank is null or said.rank = passed.rank and said.rule = passed.rule then true
        -- What names its fault yields only to a correction, or to a limit that is sent under another's status.
        when passed.rank < 30 then
            said.rank < 20 and (said.class <> 'unknown' or passed.class = 'permanent')
            or said.rank / 10 = 2 and said.class in ('transient', 'timeout')
                and passed.class in ('transient', 'timeout', 'permanent')
            or said.class = 'quota' and passed.class in ('rate_limited', 'auth')
            or said.class = 'rate_limited' and (passed.class = 'auth' or http_status = 503)
        -- A 400 says little. A 404 or a 422 says more than a stray word does, unless that word raises a doubt.
        when passed.rank > 40 and passed.class = 'permanent' and http_status <> 400
            then said.rank < 40 or said.class not in ('quota', 'rate_limited', 'auth')
        else true
    end
$$;
